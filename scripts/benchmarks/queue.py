"""Forty runs that are approved at once, two of them bad: in batches, and one at a time."""

import json
import random
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from .common import Report, Stack, private_stack, spread
from .repair import ENVIRONMENT, install_pytest
from .scale import Pool, pool

REPEATS, RUNS, BAD_RUNS, SUITE_SECONDS = 3, 40, 2, 3

# Until the target has `trigger`, every run passes by itself, and at once.
SUITE = f"""import time
from pathlib import Path

def test_slow():
    if Path("trigger").exists():
        time.sleep({SUITE_SECONDS})
        with open(Path("trigger").read_text(), "a") as clock:
            print(time.time(), file=clock)

def test_parts():
    assert not (Path("trigger").exists() and any(Path().glob("bad*.part")))
"""

LEAVES_THE_QUEUE = ("coordinator.assembly_merge_completed", "coordinator.assembly_merge_failed")


@dataclass(frozen=True)
class Sample:
    seconds: float
    whole_runs: int


def git(repo: Path, *arguments: str) -> str:
    command = ["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost", *arguments]
    return subprocess.check_output(command, cwd=repo, text=True)


def commit(repo: Path, name: str, contents: str) -> None:
    (repo / name).write_text(contents)
    git(repo, "add", name)
    git(repo, "commit", "-qm", f"Add {name}")


def submit(running: Pool, name: str, command: str) -> str:
    plan = running.stack.folder / f"{name}.json"
    tables = {
        "goal": name,
        "agents": [{"name": "a", "command": f"echo done > {name}.part"}],
        "gates": [{"name": "tests", "kind": "build-test", "command": command}],
        "steering": {"max_plan_iterations": 0},
    }
    plan.write_text(json.dumps(tables))
    return str(running.stack.cli("run", plan, "--repo", running.repo, "--detach", **running.client)["id"])


def left_at(running: Pool, run: str) -> float:
    events = map(json.loads, running.stack.output("events", run, **running.client).splitlines())
    return datetime.fromisoformat(next(it["timestamp"] for it in events if it["type"] in LEAVES_THE_QUEUE)).timestamp()


def sample(stack: Stack, bad: list[int], has_single_results: bool, batches: bool) -> Sample:
    """Runs whose gates differ, if only by a comment, never share a batch."""
    clock = stack.folder / "clocks" / uuid.uuid4().hex
    command = (
        f"{'' if has_single_results else 'PYTEST_ADDOPTS= '}{ENVIRONMENT}/bin/python -m pytest -q -p no:cacheprovider"
    )
    with pool(stack, 1) as running, ThreadPoolExecutor(4) as threads:
        commit(running.repo, ".gitignore", "__pycache__")
        commit(running.repo, "test_suite.py", SUITE)
        names = [f"{'bad' if n in bad else 'good'}{n}" for n in range(RUNS)]
        runs = [submit(running, name, command if batches else f"{command} # {name}") for name in names]
        for run in runs:
            assert stack.cli("wait", run, **running.client)["review_reason"] == "gates_passed"
        commit(running.repo, "trigger", str(clock))
        started = time.time()
        list(threads.map(lambda run: stack.cli("approve", run, "--yes", **running.client), runs))
        landed = [stack.cli("wait", run, **running.client)["status"] == "completed" for run in runs]
        if landed != [n not in bad for n in range(RUNS)] or "bad" in git(
            running.repo, "log", "--name-only", "--format="
        ):
            sys.exit(f"the wrong runs have landed: {landed}")
        ended = max(left_at(running, run) for run in runs)
    return Sample(ended - started, sum(float(at) <= ended for at in clock.read_text().split()))


def compare(stack: Stack, has_single_results: bool) -> Report:
    draws = [random.sample(range(RUNS), BAD_RUNS) for _ in range(REPEATS)]
    ours = [sample(stack, bad, has_single_results, batches=True) for bad in draws]
    theirs = sample(stack, draws[0], has_single_results, batches=False)
    seconds = spread(it.seconds for it in ours)
    return {
        "in_batches": {
            "seconds": seconds,
            "gate_runs_a_landing": spread(it.whole_runs / (RUNS - BAD_RUNS) for it in ours),
        },
        "one_at_a_time": {"seconds": theirs.seconds, "gate_runs_a_landing": theirs.whole_runs / (RUNS - BAD_RUNS)},
        "share_of_the_time": seconds["median"] / theirs.seconds,
    }


def measure() -> Report:
    install_pytest()
    with private_stack() as stack:
        (stack.folder / "clocks").mkdir()
        stack.environment["RECONVENE_READABLE"] = f"{ENVIRONMENT},{sys.base_prefix}"
        stack.environment["RECONVENE_WRITABLE"] = str(stack.folder / "clocks")
        report = {"single_results": compare(stack, True), "no_single_results": compare(stack, False)}
    return {**report, "ratio": 1 / report["single_results"]["share_of_the_time"]}
