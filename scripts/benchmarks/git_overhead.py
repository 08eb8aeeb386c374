"""The overhead around the agents: Reconvene against a script that gives each subtask a git worktree.

Sixteen subtasks each change five files, four at a time; a gate that does nothing passes; the work lands on a checked-out
branch. Reconvene goes through its real programs, servers and sandbox, timed from `run` to the end of the `wait` that
follows the approval. Cold, it has never seen the repository; warm, it has done one run there. The script keeps nothing
between runs, so it has one figure. The sides take turns, each on its own clone, and must end with the same tree.
"""

from __future__ import annotations

import json
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SIZES = (20_000, 500)
REPEATS = 5
SUBTASKS = 16
FILES_CHANGED = 5
PARALLEL = 4
FILES_IN_A_FOLDER = 20
GATE = "true"


@dataclass(frozen=True)
class Bench:
    """A scratch folder, and an environment that holds nothing of the user's but PATH."""

    programs: Path
    folder: Path

    def run(self, *words: str | Path, cwd: Path | None = None, feed: bytes = b"") -> str:
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder / "user")}
        environment["RECONVENE_HOME"] = str(self.folder / "state")
        done = subprocess.run(words, cwd=cwd or self.folder, env=environment, input=feed, capture_output=True)
        if done.returncode != 0:
            raise RuntimeError(f"{words} failed: {done.stderr.decode(errors='replace')}")
        return done.stdout.decode().strip()

    def git(self, repo: Path, *words: str | Path, feed: bytes = b"") -> str:
        settings = ("-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0")
        return self.run("git", *settings, *words, cwd=repo, feed=feed)

    def reconvene(self, *words: str | Path) -> dict[str, Any]:
        answer: dict[str, Any] = json.loads(self.run(self.programs / "reconvene", *words, "--json"))
        return answer


def path_of(number: int) -> str:
    folder = number // FILES_IN_A_FOLDER
    return f"part{folder // 30}/module{folder}/file{number}.txt"


def make_origin(bench: Bench, files: int) -> Path:
    """One commit of files of about 2 KB, the same every time."""
    origin, chance = bench.folder / f"origin-{files}", random.Random(files)
    words = [f"{chance.getrandbits(24):x}" for _ in range(2_000)]
    stream = ["commit refs/heads/main\ncommitter Bench <bench@localhost> 0 +0000\ndata 5\nStart\n"]
    for number in range(files):
        text = "".join(" ".join(chance.choices(words, k=7)) + "\n" for _ in range(40))
        stream.append(f"M 100644 inline {path_of(number)}\ndata {len(text)}\n{text}\n")
    bench.git(bench.folder, "init", "--bare", "--initial-branch=main", origin)
    bench.git(origin, "fast-import", feed="".join(stream).encode())
    return origin


def edits(files: int) -> dict[str, str]:
    """The shell command that stands for each subtask's agent. No two change the same file."""
    numbers = random.Random(0).sample(range(files), SUBTASKS * FILES_CHANGED)
    paths = [" ".join(map(path_of, numbers[task::SUBTASKS])) for task in range(SUBTASKS)]
    return {f"task{task}": f"for file in {its}; do echo changed >> $file; done" for task, its in enumerate(paths)}


def with_reconvene(bench: Bench, repo: Path, commands: dict[str, str]) -> None:
    plan = {
        "goal": "Change some files",
        "subtasks": [{"id": name, "prompt": "Change your files.", "agent": name} for name in commands],
        "agents": [{"name": name, "command": command} for name, command in commands.items()],
        "gates": [{"name": "gate", "kind": "build-test", "command": GATE}],
    }
    file = bench.folder / "plan.json"
    file.write_text(json.dumps(plan))
    run = bench.reconvene("run", file, "--repo", repo)
    bench.reconvene("approve", run["id"], "--tree", run["tree_hash"])
    if run["review"]["reason"] != "gates_passed" or bench.reconvene("wait", run["id"])["status"] != "completed":
        raise RuntimeError(f"the run did not land: {run['review']}")


def with_worktrees(bench: Bench, repo: Path, commands: dict[str, str]) -> None:
    trees = {name: bench.folder / "worktrees" / name for name in [*commands, "integration"]}
    # Git fails if it lists the worktrees while another is half registered. The checkouts still run side by side.
    registry = threading.Lock()

    def add(name: str) -> None:
        with registry:
            bench.git(repo, "worktree", "add", "--quiet", "--no-checkout", "-b", name, trees[name], "main")
        bench.git(trees[name], "reset", "--quiet", "--hard")

    def work(name: str) -> None:
        add(name)
        bench.run("sh", "-c", commands[name], cwd=trees[name])
        bench.git(trees[name], "add", "-A")
        bench.git(trees[name], "commit", "--quiet", "-m", name)

    with ThreadPoolExecutor(PARALLEL) as pool:
        list(pool.map(work, commands))
        add("integration")
        for name in commands:
            bench.git(trees["integration"], "merge", "--quiet", "--no-edit", name)
        bench.run("sh", "-c", GATE, cwd=trees["integration"])
        bench.git(repo, "merge", "--quiet", "--ff-only", "integration")
        list(pool.map(lambda tree: bench.run("rm", "-rf", tree), trees.values()))
    bench.git(repo, "worktree", "prune")
    bench.git(repo, "branch", "--quiet", "-D", *trees)


def compare(bench: Bench, files: int, repeats: int) -> dict[str, Any]:
    origin, commands = make_origin(bench, files), edits(files)
    seconds: dict[str, list[float]] = {"worktrees": [], "cold": [], "warm": []}

    def timed(name: str, side: Callable[[Bench, Path, dict[str, str]], None], repo: Path) -> str:
        os.sync()
        started = time.perf_counter()
        side(bench, repo, commands)
        seconds[name].append(time.perf_counter() - started)
        return bench.git(repo, "rev-parse", "main^{tree}")

    for repeat in range(repeats):
        ours, theirs = (bench.folder / f"{side}-{files}-{repeat}" for side in ("ours", "theirs"))
        for clone in (ours, theirs):
            bench.git(bench.folder, "clone", "--quiet", origin, clone)
        for state in ("cold", "warm"):
            if timed("worktrees", with_worktrees, theirs) != timed(state, with_reconvene, ours):
                raise RuntimeError("the two sides delivered different trees")
        bench.reconvene("prune")
        bench.run("rm", "-rf", ours, theirs)

    medians = {name: statistics.median(samples) for name, samples in seconds.items()}
    return {
        "seconds": {
            name: {"median": medians[name], "min": min(samples), "max": max(samples), "samples": len(samples)}
            for name, samples in seconds.items()
        },
        "times_as_fast": {state: medians["worktrees"] / medians[state] for state in ("cold", "warm")},
    }


def measure(programs: Path, sizes: tuple[int, ...] = SIZES, repeats: int = REPEATS) -> dict[str, Any]:
    """`programs` is the folder that holds `reconvene` and `reconvene-worker`."""
    with tempfile.TemporaryDirectory(prefix="reconvene-bench-") as folder:
        bench = Bench(programs.resolve(), Path(folder))
        (bench.folder / "user").mkdir()
        try:
            bench.reconvene("up", "--slots", str(PARALLEL))
            results = {f"{files} files": compare(bench, files, repeats) for files in sizes}
            return {**results, "ratio": results[f"{sizes[0]} files"]["times_as_fast"]["warm"]}
        finally:
            bench.reconvene("down")
