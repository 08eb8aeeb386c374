"""Reconvene's command line, with a scratch home and a private stack."""

import contextlib
import json
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from script import Json
from settings import Settings

PATIENCE_SECONDS: int = 600
T = TypeVar("T")


class Failed(Exception):
    """A check did not hold."""


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


def eventually(what: str, look: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        expect(time.monotonic() < deadline, f"it never happened that {what}")
        time.sleep(0.5)
    return found


class Reconvene:
    def __init__(self, program: Path, folder: Path, path: str) -> None:
        self.program: Path = program
        self.folder: Path = folder
        self.home: Path = folder / "user"
        self.env: dict[str, str] = {"HOME": str(self.home), "PATH": path, "RECONVENE_HOME": str(folder / "state")}
        self.keys: dict[str, str] = {}
        self.runs: list[Run] = []

    def attempt(self, *arguments: str, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
        command, env = [str(self.program), *arguments], self.env | self.keys
        return subprocess.run(command, cwd=folder or self.folder, env=env, capture_output=True, text=True, check=False)

    def call(self, *arguments: str) -> str:
        done = self.attempt(*arguments)
        expect(done.returncode == 0, f"reconvene {arguments[0]} failed: {done.stderr}")
        return done.stdout

    def up(self, user: Settings) -> None:
        """Starts a worker whose user has these variables, and these files in the home."""
        shutil.rmtree(self.home, ignore_errors=True)
        self.home.mkdir()
        for name, content in user.files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(content)
        # opencode would otherwise wait for npm's registry, which is out of reach.
        self.keys = user.env | {"npm_config_offline": "true"}
        self.call("up", "--sandbox", "bubblewrap", "--pass-env", "npm_config_offline")

    @contextlib.contextmanager
    def behind(self, port: int) -> Iterator[None]:
        """With this port as the worker's own proxy, and lent to its jobs."""
        keys = self.keys
        self.keys = keys | {"HTTPS_PROXY": f"http://127.0.0.1:{port}"}
        self.call("up", "--allow-host", f"localhost:{port}")
        try:
            yield
        finally:
            self.keys = keys
            self.call("up")

    def doctor(self, preset: str) -> Json:
        """The outcome of the agent's check."""
        repo = self.repository()
        (repo / "reconvene.toml").write_text(f'[[agents]]\nname = "{preset}"\npreset = "{preset}"\n')
        check: Json = json.loads(self.attempt("doctor", "--json", folder=repo).stdout)["checks"][-1]
        return check

    def repository(self) -> Path:
        repo = Path(tempfile.mkdtemp(prefix="repo-", dir=self.folder))
        (repo / "README.md").write_text("A project\n")
        git = ["git", "-c", "user.name=Tester", "-c", "user.email=tester@localhost"]
        for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Start"]):
            subprocess.run([*git, *arguments], cwd=repo, env=self.env, check=True)
        return repo

    def submit(self, plan: Json) -> "Run":
        file = self.folder / "plan.json"
        file.write_text(json.dumps(plan))
        answer = self.call("run", str(file), "--repo", str(self.repository()), "--detach", "--json")
        self.runs.append(Run(self, json.loads(answer)["id"]))
        return self.runs[-1]


@dataclass(frozen=True)
class Run:
    reconvene: Reconvene
    id: str

    def call(self, command: str, *arguments: str) -> str:
        return self.reconvene.call(command, self.id, *arguments)

    def status(self) -> Json:
        run: Json = json.loads(self.call("status", "--json"))
        return run

    def card(self, reason: str) -> Json:
        run: Json = json.loads(self.call("wait", "--json", "--timeout", f"{PATIENCE_SECONDS}s"))
        expect(run["review_reason"] == reason, f"the card is {run['review_reason']}, and not {reason}")
        return run

    def events(self, kind: str) -> list[Json]:
        events = map(json.loads, self.call("events", "--json").splitlines())
        return [event["payload"] for event in events if event["type"] == kind]

    def added_lines(self) -> list[str]:
        lines = self.call("diff", "--full").splitlines()
        return [line[1:] for line in lines if line.startswith("+") and not line.startswith("+++")]
