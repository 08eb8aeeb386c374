"""From a red round's result to the green card: with blame, and with everyone sent back."""

import json
import random
import subprocess
import sys
import uuid
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from .common import TARGET, Report, private_stack, spread
from .scale import Pool, pool

REPEATS, TESTS, TEST_FILES, SUITE_SECONDS, TURN_SECONDS = 3, 120, 12, 6, 6
PYTEST, ENVIRONMENT = "pytest==9.2.0", TARGET / "peers/pytest"

# One test reads all the work, so no name or traceback points at an author.
TEST = """
def test_{number}():
    time.sleep({seconds})
    assert {number} != 77 or not any("wrong" in part.read_text() for part in Path().glob("*.part"))
"""

AUTHOR = """[ $RECONVENE_TURN = 1 ] || sleep {seconds}
[ $RECONVENE_SUBTASK.$RECONVENE_TURN = {guilty}.1 ] && word=wrong || word=right
echo $word $RECONVENE_TURN > $RECONVENE_SUBTASK.part"""

# The first run that has work in it is the red round's.
GATE = """{prefix}{python} -m pytest -q -p no:cacheprovider; status=$?
[ ! -e s0.part ] || date +%s.%N >> {clock}; exit $status"""


@dataclass(frozen=True)
class Workload:
    subtasks: int
    has_single_results: bool


@dataclass(frozen=True)
class Sample:
    seconds: float
    revision_turns: int


def commit_suite(repo: Path) -> None:
    for file in range(TEST_FILES):
        tests = [TEST.format(number=n, seconds=SUITE_SECONDS / TESTS) for n in range(file, TESTS, TEST_FILES)]
        (repo / f"test_{file}.py").write_text("import time\nfrom pathlib import Path\n" + "".join(tests))
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@localhost"]
    for arguments in (["add", "."], ["commit", "-qm", "Add the suite"]):
        subprocess.run([*git, *arguments], cwd=repo, check=True)


def repair(running: Pool, clocks: Path, workload: Workload, guilty: int, blame: bool) -> Sample:
    """Each odd subtask depends on the one before it, and `guilty` is even."""
    clock, plan = clocks / uuid.uuid4().hex, running.stack.folder / "plan.json"
    prefix = "" if workload.has_single_results else "PYTEST_ADDOPTS= "
    gate = GATE.format(prefix=prefix, python=ENVIRONMENT / "bin/python", clock=clock)
    subtasks = [
        {"id": f"s{n}", "prompt": "Do it.", "depends_on": [f"s{n - 1}"] * (n % 2)} for n in range(workload.subtasks)
    ]
    tables = {
        "goal": "Repair",
        "subtasks": subtasks,
        "agents": [{"name": "a", "command": AUTHOR.format(seconds=TURN_SECONDS, guilty=f"s{guilty}")}],
        "gates": [{"name": "tests", "kind": "build-test", "command": gate}],
        "steering": {"blame": blame},
    }
    plan.write_text(json.dumps(tables))
    run = running.stack.cli("run", plan, "--repo", running.repo, "--detach", **running.client)
    run = running.stack.cli("wait", run["id"], **running.client)
    if (run["review_reason"], run["round"]) != ("gates_passed", 2):
        sys.exit(f"the run was not repaired in one round: {run}")
    seconds = datetime.fromisoformat(run["review"]["opened_at"]).timestamp() - float(clock.read_text().split()[0])
    return Sample(seconds, sum(subtask["turns"] - 1 for subtask in run["subtasks"]))


def compare(running: Pool, clocks: Path, workload: Workload) -> Report:
    ours: list[Sample] = []
    theirs: list[Sample] = []
    for guilty in random.choices(range(0, workload.subtasks, 2), k=REPEATS):
        ours.append(repair(running, clocks, workload, guilty, blame=True))
        theirs.append(repair(running, clocks, workload, guilty, blame=False))
    seconds = [spread(sample.seconds for sample in side) for side in (ours, theirs)]
    turns = [max(sample.revision_turns for sample in side) for side in (ours, theirs)]
    return {
        "with_blame": {"seconds": seconds[0], "revision_turns": turns[0]},
        "everyone_back": {"seconds": seconds[1], "revision_turns": turns[1]},
        "share_of_the_time": seconds[0]["median"] / seconds[1]["median"],
    }


def install_pytest() -> None:
    subprocess.run([sys.executable, "-m", "venv", ENVIRONMENT], check=True)
    subprocess.run([ENVIRONMENT / "bin/pip", "install", "--quiet", "--disable-pip-version-check", PYTEST], check=True)


def measure() -> Report:
    install_pytest()
    workloads = {
        "24_subtasks": Workload(24, has_single_results=True),
        "12_subtasks": Workload(12, has_single_results=True),
        "4_subtasks": Workload(4, has_single_results=True),
        "24_subtasks_with_no_single_results": Workload(24, has_single_results=False),
    }
    with private_stack() as stack:
        clocks = stack.folder / "clocks"
        clocks.mkdir()
        stack.environment["RECONVENE_READABLE"] = f"{ENVIRONMENT},{sys.base_prefix}"
        stack.environment["RECONVENE_WRITABLE"] = str(clocks)
        with pool(stack, 1) as running:
            commit_suite(running.repo)
            report = {name: compare(running, clocks, workload) for name, workload in workloads.items()}
    return {**report, "ratio": 1 / report["24_subtasks"]["share_of_the_time"]}
