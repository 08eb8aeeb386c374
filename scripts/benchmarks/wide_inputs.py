"""The inputs of `wide`: a repository, a real run on it, and the rows that a long life would have added."""

import random
import subprocess
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .common import Stack


@dataclass(frozen=True)
class Size:
    commits: int
    files: int
    # Of the plan that is run, and of the one that is only checked and submitted.
    subtasks: int
    planned: int
    # Each subtask writes four files of this many lines, and prints one. The first also writes one as long as 100.
    lines: int
    rounds: int
    events: int
    # Of each of these: the run's signals, other open cards, and notes.
    rows: int
    ended_runs: int


SMALL = Size(1, 20, subtasks=2, planned=2, lines=1, rounds=1, events=0, rows=1, ended_runs=1)
LARGE = Size(50_000, 3_000, 100, planned=2_000, lines=300, rounds=16, events=100_000, rows=10_000, ended_runs=100_000)

AUTHOR = """[ -n "$RECONVENE_SUBTASK" ] || {{ printf 'goal = "A draft"' > reconvene-draft.toml; exit; }}
write() {{ seq -f "pub fn step_%.0f(input: &str) -> usize {{ input.len() + 1 }} // $2" $1 > "wide/$2.rs"; }}
mkdir -p wide; for part in a b c d; do write {lines} "$RECONVENE_SUBTASK$part"; done
[ "$RECONVENE_SUBTASK" != s0 ] || write $(({lines} * 100)) long
echo "// $RECONVENE_TURN" | tee -a "wide/$RECONVENE_SUBTASK"a.rs; cat "wide/$RECONVENE_SUBTASK"b.rs"""

RUN_TABLES = ("runs", "plans", "configs", "subtasks", "directives", "rounds", "jobs", "events", "packs")


def make_repository(stack: Stack, size: Size, source: str | None) -> Path:
    """A clone of `source`, or a history in which each commit after the first rewrites one file."""
    repo, chance = stack.folder / f"repo-{size.commits}", random.Random(0)

    def git(*words: str | Path, feed: str = "") -> None:
        subprocess.run(["git", *words], input=feed, text=True, env=stack.environment, check=True)

    def change(file: int) -> str:
        text = f"{chance.getrandbits(256):x}\n"
        return f"M 100644 inline part{file // 600}/module{file // 20}/file{file}.txt\ndata {len(text)}\n{text}\n"

    if source:
        git("clone", "--quiet", "--single-branch", "--", source, repo)
        return repo
    changes = ["".join(map(change, range(size.files)))]
    changes += [change(chance.randrange(size.files)) for _ in range(size.commits - 1)]
    commit = "commit refs/heads/main\ncommitter Bench <bench@localhost> {} +0000\ndata 6\nChange\n{}"
    git("init", "--quiet", "--initial-branch=main", repo)
    git("-C", repo, "fast-import", "--quiet", feed="".join(commit.format(*each) for each in enumerate(changes)))
    git("-C", repo, "reset", "--quiet", "--hard")
    return repo


def make_plan(repo: Path, subtasks: int, lines: int) -> dict[str, Any]:
    """Chains of four."""
    return {
        "goal": "Write the steps",
        "repo": str(repo),
        "subtasks": [
            {"id": f"s{n}", "prompt": "Write yours.", "depends_on": [f"s{n - 1}"] if n % 4 else []}
            for n in range(subtasks)
        ],
        "agents": [{"name": "author", "command": AUTHOR.format(lines=lines)}],
        "gates": [{"name": "tests", "kind": "build-test", "command": "echo passed"}],
        "preview": {"command": "true"},
    }


def copy_rows(table: str, run: str, times: str, changes: str) -> str:
    """SQL that stores a run's rows again. `changes` is the SET clause for the copy number `n`."""
    return f"""
        CREATE TEMPORARY TABLE copies AS SELECT {table}.*, n FROM {table}, generate_series(1, {times}) AS n
            WHERE {"id" if table == "runs" else "run_id"} = '{run}';
        UPDATE copies SET {changes};
        ALTER TABLE copies DROP COLUMN n;
        INSERT INTO {table} SELECT * FROM copies;
        DROP TABLE copies;"""


def store(stack: Stack, statements: list[str]) -> None:
    unchecked = "SET session_replication_role = replica; UPDATE events SET published = true WHERE NOT published;"
    stack.sql(stack.at["database_url"], f"BEGIN; {unchecked} {''.join(statements)} COMMIT;")


def age_run(stack: Stack, run: str, size: Size) -> None:
    """Copies its one round, its one signal, and its jobs and events, as if it had been revised again and again."""

    def extend(table: str, column: str, times: str) -> str:
        last = f"(SELECT max({column}) FROM {table} WHERE run_id = '{run}')"
        # A worker reads only the rows that are newer than its own copy of the run.
        newer = "" if table == "events" else f", version = (SELECT version + 1 FROM runs WHERE id = '{run}')"
        return copy_rows(table, run, times.format(last=last), f"{column} = {column} + n * {last}{newer}")

    head = f"""UPDATE runs SET round = {size.rounds}, version = version + 1,
        last_sequence = (SELECT max(sequence) FROM events WHERE run_id = id) WHERE id = '{run}';"""
    rounds = [extend(table, "number", str(size.rounds - 1)) for table in ("rounds", "jobs")]
    signals, events = extend("directives", "number", str(size.rows - 1)), f"{size.events} / {{last}}"
    store(stack, [*rounds, signals, extend("events", "sequence", events), head])


def copy_run(stack: Stack, run: str) -> str:
    """The same run under another id, for a decision that can be taken only once. It has no logs and no events."""
    copy, tables = str(uuid.uuid4()), (table for table in RUN_TABLES if table != "events")
    store(stack, [copy_rows(it, run, "1", f"{'id' if it == 'runs' else 'run_id'} = '{copy}'") for it in tables])
    return copy


def fill_database(stack: Stack, card: str, size: Size) -> None:
    """Copies of a small run at its card, and bare rows of ended runs, of which one in 25 is old enough to prune."""
    salt = uuid.uuid4().hex
    named, then = f"md5('{salt}' || n)::uuid", "now() - n * interval '27 s'"
    cards = [
        copy_rows(it, card, str(size.rows), f"run_id = {named}") for it in ("plans", "configs", "subtasks", "rounds")
    ]
    cards.append(copy_rows("runs", card, str(size.rows), f"id = {named}, created_at = {then}, card_opened_at = {then}"))
    ended = f"""id = gen_random_uuid(), goal = 'Task ' || n, labels = jsonb_build_object('ticket', n::text),
        created_at = {then}, updated_at = {then}, status = 'declined', plan_status = 'assembly_declined',
        stage = 'done', card_reason = NULL, card_opened_at = NULL"""
    notes = f"""INSERT INTO notes (repo, note, run_id)
        SELECT repo, 'Lesson ' || n, id FROM runs, generate_series(1, {size.rows + 9}) AS n WHERE id = '{card}';"""
    store(stack, [*cards, copy_rows("runs", card, str(size.ended_runs), ended), notes])
    stack.sql(stack.at["database_url"], "VACUUM ANALYZE; CHECKPOINT")
