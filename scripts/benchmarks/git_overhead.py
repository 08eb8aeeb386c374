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
import subprocess
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .common import Report, Stack, private_stack, spread

SIZES = (20_000, 500)
REPEATS = 5
SUBTASKS = 16
FILES_CHANGED = 5
PARALLEL = 4
FILES_IN_A_FOLDER = 20
GATE = "true"


def shell(stack: Stack, *words: str | Path, cwd: Path | None = None, feed: bytes = b"") -> str:
    done = subprocess.run(words, cwd=cwd or stack.folder, env=stack.environment, input=feed, capture_output=True)
    if done.returncode != 0:
        raise RuntimeError(f"{words} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout.decode().strip()


def git(stack: Stack, repo: Path, *words: str | Path, feed: bytes = b"") -> str:
    settings = ("-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0")
    return shell(stack, "git", *settings, *words, cwd=repo, feed=feed)


def path_of(number: int) -> str:
    folder = number // FILES_IN_A_FOLDER
    return f"part{folder // 30}/module{folder}/file{number}.txt"


def make_origin(stack: Stack, files: int) -> Path:
    """One commit of files of about 2 KB, the same every time."""
    origin, chance = stack.folder / f"origin-{files}", random.Random(files)
    words = [f"{chance.getrandbits(24):x}" for _ in range(2_000)]
    stream = ["commit refs/heads/main\ncommitter Bench <bench@localhost> 0 +0000\ndata 5\nStart\n"]
    for number in range(files):
        text = "".join(" ".join(chance.choices(words, k=7)) + "\n" for _ in range(40))
        stream.append(f"M 100644 inline {path_of(number)}\ndata {len(text)}\n{text}\n")
    git(stack, stack.folder, "init", "--bare", "--initial-branch=main", origin)
    git(stack, origin, "fast-import", feed="".join(stream).encode())
    return origin


def edits(files: int) -> dict[str, str]:
    """The shell command that stands for each subtask's agent. No two change the same file."""
    numbers = random.Random(0).sample(range(files), SUBTASKS * FILES_CHANGED)
    paths = [" ".join(map(path_of, numbers[task::SUBTASKS])) for task in range(SUBTASKS)]
    return {f"task{task}": f"for file in {its}; do echo changed >> $file; done" for task, its in enumerate(paths)}


def with_reconvene(stack: Stack, repo: Path, commands: dict[str, str]) -> None:
    plan = {
        "goal": "Change some files",
        "subtasks": [{"id": name, "prompt": "Change your files.", "agent": name} for name in commands],
        "agents": [{"name": name, "command": command} for name, command in commands.items()],
        "gates": [{"name": "gate", "kind": "build-test", "command": GATE}],
    }
    file = stack.folder / "plan.json"
    file.write_text(json.dumps(plan))
    run = stack.cli("run", file, "--repo", repo)
    stack.cli("approve", run["id"], "--tree", run["tree_hash"])
    if run["review"]["reason"] != "gates_passed" or stack.cli("wait", run["id"])["status"] != "completed":
        raise RuntimeError(f"the run did not land: {run['review']}")


def with_worktrees(stack: Stack, repo: Path, commands: dict[str, str]) -> None:
    trees = {name: stack.folder / "worktrees" / name for name in [*commands, "integration"]}
    # Git fails if it lists the worktrees while another is half registered. The checkouts still run side by side.
    registry = threading.Lock()

    def add(name: str) -> None:
        with registry:
            git(stack, repo, "worktree", "add", "--quiet", "--no-checkout", "-b", name, trees[name], "main")
        git(stack, trees[name], "reset", "--quiet", "--hard")

    def work(name: str) -> None:
        add(name)
        shell(stack, "sh", "-c", commands[name], cwd=trees[name])
        git(stack, trees[name], "add", "-A")
        git(stack, trees[name], "commit", "--quiet", "-m", name)

    with ThreadPoolExecutor(PARALLEL) as pool:
        list(pool.map(work, commands))
        add("integration")
        for name in commands:
            git(stack, trees["integration"], "merge", "--quiet", "--no-edit", name)
        shell(stack, "sh", "-c", GATE, cwd=trees["integration"])
        git(stack, repo, "merge", "--quiet", "--ff-only", "integration")
        list(pool.map(lambda tree: shell(stack, "rm", "-rf", tree), trees.values()))
    git(stack, repo, "worktree", "prune")
    git(stack, repo, "branch", "--quiet", "-D", *trees)


def compare(stack: Stack, files: int, repeats: int) -> Report:
    origin, commands = make_origin(stack, files), edits(files)
    seconds: dict[str, list[float]] = {"worktrees": [], "cold": [], "warm": []}

    def timed(name: str, side: Callable[[Stack, Path, dict[str, str]], None], repo: Path) -> str:
        os.sync()
        started = time.perf_counter()
        side(stack, repo, commands)
        seconds[name].append(time.perf_counter() - started)
        return git(stack, repo, "rev-parse", "main^{tree}")

    for repeat in range(repeats):
        ours, theirs = (stack.folder / f"{side}-{files}-{repeat}" for side in ("ours", "theirs"))
        for clone in (ours, theirs):
            git(stack, stack.folder, "clone", "--quiet", origin, clone)
        for state in ("cold", "warm"):
            if timed("worktrees", with_worktrees, theirs) != timed(state, with_reconvene, ours):
                raise RuntimeError("the two sides delivered different trees")
        stack.cli("prune")
        shell(stack, "rm", "-rf", ours, theirs)

    figures = {name: spread(samples) for name, samples in seconds.items()}
    ratios = {state: figures["worktrees"]["median"] / figures[state]["median"] for state in ("cold", "warm")}
    return {"seconds": figures, "times_as_fast": ratios}


def measure(programs: Path, sizes: tuple[int, ...] = SIZES, repeats: int = REPEATS) -> Report:
    """`programs` is the folder that holds `reconvene` and `reconvene-worker`."""
    with private_stack(programs.resolve()) as stack:
        stack.cli("up", "--slots", str(PARALLEL))
        results = {f"{files} files": compare(stack, files, repeats) for files in sizes}
    return {**results, "ratio": results[f"{sizes[0]} files"]["times_as_fast"]["warm"]}
