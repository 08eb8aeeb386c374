"""Every command, route, message kind and page, on a small input and then on a large one.

The large one is a repository of 50,000 commits and 3,000 files, or a clone of the one that BENCH_REPOSITORY names. On it
is a run of 100 subtasks with a 10 MB diff, 16 rounds, 10,000 signals and 100,000 events, beside 10,000 other cards and
100,000 ended runs. What only looks is timed three times, and its slowest time is usually its first.
"""

import json
import os
import re
import uuid
from datetime import datetime
from pathlib import Path

from .common import PROGRAMS, Report, Stack, private_stack, spread
from .wide_clock import REPEATS, Clock
from .wide_inputs import LARGE, SMALL, Size, age_run, copy_run, fill_database, make_plan, make_repository

ADVICE = {"source": "step", "severity": "advisory", "feedback": "Coverage fell by one line."}
NOTE = {"kind": "send", "instruction": "A note"}

# The events between which each kind of job does its work.
JOBS = {
    "prepare": ("coordinator.started", "subtask.dispatched"),
    "turn": ("subtask.running", "subtask.assemble_ready"),
    "assemble and gate": ("coordinator.assembly_started", "coordinator.assembly_gate_completed"),
    "steer": ("coordinator.steering_received", "coordinator.steering_decision"),
    "merge": ("coordinator.assembly_merge_started", "coordinator.assembly_merge_completed"),
}


def time_jobs(clock: Clock, run: str, *kinds: str) -> None:
    """The last of each kind."""
    events = map(json.loads, clock.stack.output("events", run).splitlines())
    at = [(event["type"], event["payload"].get("subtaskId"), event["timestamp"]) for event in events]
    for kind in kinds:
        start, end = JOBS[kind]
        subtask, started = next((subtask, time) for name, subtask, time in reversed(at) if name == start)
        ended = next(time for name, its, time in at if name == end and subtask in (None, its))
        seconds = (datetime.fromisoformat(ended) - datetime.fromisoformat(started)).total_seconds()
        clock.milliseconds[f"job {kind}"].append(seconds * 1e3)


def begin(clock: Clock, size: Size) -> str:
    """Up to the card of the run that the rest looks at."""
    plan, config = make_plan(clock.repo, size.subtasks, size.lines), clock.repo / "reconvene.toml"
    (clock.repo / "plan.json").write_text(json.dumps(plan))
    (clock.repo / "long.json").write_text(json.dumps(make_plan(clock.repo, size.planned, size.lines)))
    config.write_text(f'[[agents]]\nname = "author"\ncommand = {json.dumps(plan["agents"][0]["command"])}\n')
    clock.command("doctor")
    clock.command("plan", "Write the steps", times=1)
    clock.command("run --dry-run", "long.json", "--dry-run")
    clock.command("init", "--force")
    config.unlink()
    run = json.loads(clock.command("run", "plan.json", "--json", times=1))
    if run["review"]["reason"] != "gates_passed":
        raise RuntimeError(f"the run went wrong: {run['review']}")
    time_jobs(clock, run["id"], "prepare", "turn", "assemble and gate")
    clock.open("POST", f"/api/runs/{run['id']}/signals", ADVICE).close()
    return str(run["id"])


def look_at_pages(clock: Clock, run: str, suffix: str = "") -> None:
    page = clock.request(f"GET /runs/ID{suffix}", f"/runs/{run}").decode()
    shown = re.findall(r'<option value="(\d+)" selected>Round', page)[0]
    for name, path in (("a short file", "wide/s1a.rs"), ("a long file", "wide/long.rs")):
        file = re.findall(rf'id="file-(\d+)" class="file" data-path="{path}"', page)[0]
        clock.request(f"GET /runs/ID/lines, {name}{suffix}", f"/runs/{run}/lines?round={shown}&file={file}&from=0")


def look_at_the_run(clock: Clock, run: str) -> None:
    api, last = f"/api/runs/{run}", clock.sequence(run)
    look_at_pages(clock, run)
    clock.request("GET /runs/ID?subtask", f"/runs/{run}?subtask=s1")
    clock.request("GET /runs/ID/timeline", f"/runs/{run}/timeline?last={last // 2}")
    wish = {"request_changes": True, "feedback": "More", "target_files": ["wide/s1a.rs"]}
    clock.request("POST /runs/ID/forecast", f"/runs/{run}/forecast", wish)
    for route in ("", "/events", "/logs", "/logs?subject=tests", "/diff", "/diff?subtask=s1", "/bundle"):
        clock.request(f"GET /api/runs/ID{route}", api + route)
    clock.request("GET /api/runs/ID/events?after", f"{api}/events?after={last - 5}")
    clock.time("GET /api/runs/ID/stream", lambda: clock.follow(run, last))
    for name in ("status", "wait", "logs", "diff"):
        clock.command(name, run[:13])
    clock.command("logs GATE", run, "tests")
    clock.command("open", run, "--print")
    for name in ("events", "checkout"):
        clock.command(name, run, times=1)


def look_around(clock: Clock) -> None:
    pages = ("/", "/?q=task+1", "/?show=waiting", "/?show=ended", "/assets/main.js")
    lists = ("/api/runs", "/api/runs?status=stopped", "/api/runs?label=ticket%3D1", "/api/runs?repo=none", "/api/notes")
    for path in (*pages, *lists, "/healthz", "/readyz", "/metrics"):
        clock.request(f"GET {path}", path)
    link = json.loads(clock.request("POST /api/sign-in/link", "/api/sign-in/link"))["secret"]
    session = json.loads(clock.request("POST /api/sign-in", "/api/sign-in", times=1, secret=link))["secret"]
    clock.request("DELETE /api/sign-in", "/api/sign-in", times=1, secret=session)
    note = json.loads(clock.command("notes", "--json"))[0]["id"]
    clock.request("DELETE /api/notes/ID", f"/api/notes/{note}", times=1)
    clock.command("list")
    clock.command("token", "list")
    clock.command("migrate")
    clock.command("completions", "bash")


def decide(clock: Clock, run: str, size: Size) -> None:
    stack, api = clock.stack, f"/api/runs/{run}"
    clock.request("POST /api/runs/ID/signals", f"{api}/signals", ADVICE)
    clock.request("POST /api/runs/ID/steer", f"{api}/steer", NOTE)
    clock.command("steer", run, "send", "-m", "A note")
    clock.message("signal", ADVICE | {"run_id": run}, REPEATS)
    clock.message("steer", NOTE | {"run_id": run}, REPEATS)

    by_command, by_route, by_message, sent_back, approved = (copy_run(stack, run) for _ in range(5))
    clock.command("decline", by_command, times=1)
    clock.request("POST /api/runs/ID/assembly/review", f"/api/runs/{by_route}/assembly/review", {"declined": True}, 1)
    clock.message("review", {"run_id": by_message, "declined": True})
    clock.command("request-changes", sent_back, "-m", "More", "--file", "wide/s1a.rs", times=1)
    stack.cli("wait", sent_back)
    time_jobs(clock, sent_back, "steer")
    clock.request("GET /runs/ID, since the last look", f"/runs/{sent_back}")
    clock.command("approve", approved, "--yes", times=1)
    if stack.cli("wait", approved)["status"] != "completed":
        raise RuntimeError("the work was not delivered")
    time_jobs(clock, approved, "merge")
    clock.request("POST /api/runs/ID/preview", f"{api}/preview", times=1)

    stack.cli("decline", run)
    look_at_pages(clock, run, ", ended")
    clock.command("logs of an ended run", run)
    # Without a repository, each goes no further than a card.
    lost = make_plan(stack.folder / "nowhere", size.planned, size.lines)
    clock.request("POST /api/runs", "/api/runs", lost)
    clock.message("run", lost | {"run_id": str(uuid.uuid4())})


def keep_house(clock: Clock) -> None:
    clock.command("demo", "--approve", times=1)
    clock.command("prune --dry-run", "--dry-run", times=1)
    for name in ("prune", "down", "up"):
        clock.command(name, times=1)


def go_through(stack: Stack, size: Size, source: str | None, small_card: str | None) -> tuple[Clock, str]:
    """Returns the times, and a copy of the run that is still at its card."""
    clock = Clock(stack, make_repository(stack, size, source))
    run = begin(clock, size)
    small_card = small_card or copy_run(stack, run)
    age_run(stack, run, size)
    fill_database(stack, small_card, size)
    look_at_the_run(clock, run)
    look_around(clock)
    decide(clock, run, size)
    keep_house(clock)
    return clock, small_card


def measure(programs: Path = PROGRAMS) -> Report:
    with private_stack(programs) as stack:
        stack.cli("up")
        small, card = go_through(stack, SMALL, None, None)
        large, _ = go_through(stack, LARGE, os.environ.get("BENCH_REPOSITORY"), card)
    things: Report = {}
    for name in small.milliseconds:
        quick, slow = spread(small.milliseconds[name]), spread(large.milliseconds[name])
        things[name] = {
            "small_ms": quick,
            "large_ms": slow,
            "answer_bytes": [small.sizes[name], large.sizes[name]],
            "times_as_long": slow["median"] / quick["median"],
        }
    worst = max(things, key=lambda name: things[name]["times_as_long"])
    return {**things, "worst": worst, "ratio": things[worst]["times_as_long"]}
