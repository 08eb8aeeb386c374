"""What the benchmarks share: the built programs, a private stack, and medians."""

import base64
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import urllib.request
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", PROJECT / "target")).resolve()
PROGRAMS = TARGET / "release"

Report = dict[str, Any]


def spread(samples: Iterable[float]) -> dict[str, float]:
    values = list(samples)
    return {"median": statistics.median(values), "min": min(values), "max": max(values)}


def cargo_bench(name: str) -> Path:
    """Builds one of `benches/`, and returns its program."""
    build = ["cargo", "build", "--quiet", "--locked", "--release", "--bench", name, "--message-format=json"]
    made = map(json.loads, subprocess.check_output(build, cwd=PROJECT).splitlines())
    return Path(next(item["executable"] for item in made if item.get("target", {}).get("kind") == ["bench"]))


@dataclass
class Servers:
    """An empty database and an empty virtual host."""

    database_url: str
    amqp_url: str


class Stack:
    """Postgres and RabbitMQ as `reconvene up` starts them: with fsync on, and nothing tuned."""

    def __init__(self, folder: Path, programs: Path) -> None:
        self.folder, self.programs = folder, programs
        tools = [str(Path(found).parent) for name in ("bwrap", "git", "psql") if (found := shutil.which(name))]
        self.environment = {"HOME": str(folder / "user"), "PATH": ":".join([*tools, "/usr/bin", "/bin"])}
        (folder / "user").mkdir()
        self.at: dict[str, str] = self.cli("up", "--no-worker")

    def output(self, *arguments: str | Path, **variables: str) -> bytes:
        command = [self.programs / "reconvene", "--home", self.folder / "stack", "--json", *arguments]
        return subprocess.check_output(command, env=self.environment | variables, cwd=self.folder)

    def cli(self, *arguments: str | Path, **variables: str) -> Any:
        return json.loads(self.output(*arguments, **variables))

    def sql(self, url: str, statement: str) -> None:
        subprocess.run(["psql", "--quiet", "-v", "ON_ERROR_STOP=1", url], input=statement, text=True, check=True)

    def console(self, method: str, path: str, body: object = None) -> None:
        login = base64.b64encode(self.at["amqp_url"].removeprefix("amqp://").split("@")[0].encode()).decode()
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"{self.at['console_url']}/api/{path}", data, method=method)
        request.add_header("Content-Type", "application/json")
        request.add_header("Authorization", f"Basic {login}")
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).close()

    @contextmanager
    def fresh(self) -> Iterator[Servers]:
        name, database = f"bench_{uuid.uuid4().hex}", self.at["database_url"]
        self.sql(database, f"CREATE DATABASE {name}")
        self.console("PUT", f"vhosts/{name}")
        yield Servers(*(f"{self.at[key].rsplit('/', 1)[0]}/{name}" for key in ("database_url", "amqp_url")))
        self.console("DELETE", f"vhosts/{name}")
        self.sql(database, f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def private_stack(programs: Path = PROGRAMS) -> Iterator[Stack]:
    with tempfile.TemporaryDirectory(prefix="reconvene-bench-") as folder:
        stack = Stack(Path(folder), programs)
        try:
            yield stack
        finally:
            stack.cli("down")
