"""How the time grows with more workers, with a larger plan, and with a long history in the database."""

import json
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime

from . import loop
from .common import Report, Stack, cargo_bench, private_stack, spread

REPEATS, SLOTS = 3, 4

# Copies one of the benchmark's own ended runs, with all its rows, and leaves every eleventh copy at a card.
HISTORY = """
SET session_replication_role = replica;
CREATE TEMPORARY TABLE copies AS SELECT gen_random_uuid() AS copy, n FROM generate_series(1, 110000) AS n ORDER BY 1;
DO $$ DECLARE name text; key text; columns text; model uuid := (SELECT id FROM runs LIMIT 1); BEGIN
    FOREACH name IN ARRAY '{runs, plans, configs, subtasks, directives, rounds, jobs, events}'::text[] LOOP
        key := CASE name WHEN 'runs' THEN 'id' ELSE 'run_id' END;
        SELECT string_agg(CASE attname WHEN key THEN 'copy' ELSE 'model.' || quote_ident(attname) END, ', ' ORDER BY attnum)
            INTO columns FROM pg_attribute WHERE attrelid = name::regclass AND attnum > 0 AND NOT attisdropped;
        EXECUTE format('INSERT INTO %I SELECT %s FROM copies, %I AS model WHERE model.%I = $1', name, columns, name, key) USING model;
    END LOOP;
END $$;
UPDATE runs SET status = 'awaiting_review', plan_status = 'in_review', stage = 'review', card_reason = 'gates_passed',
    card_opened_at = now(), delivery = NULL, merged_commit = NULL WHERE id IN (SELECT copy FROM copies WHERE n % 11 = 0);
UPDATE events SET published = true WHERE NOT published;
VACUUM ANALYZE;
CHECKPOINT;
"""


class Pool:
    """Real workers with default settings and separate homes, and a repository for them."""

    def __init__(self, stack: Stack, client: dict[str, str]) -> None:
        self.stack, self.client, self.repo = stack, client, stack.folder / uuid.uuid4().hex
        first_commit = 'git init -q "$0" && git -C "$0" -c user.name=bench -c user.email=bench@localhost commit -qm Start --allow-empty'
        subprocess.run(["sh", "-c", first_commit, self.repo], env=stack.environment, check=True)

    def run(self, size: int, script: str, is_chained: bool = False) -> dict[str, float]:
        """Takes a plan to its card. Returns the second at which each type of event first came."""
        after = [[f"s{n - 1}"] if is_chained and n else [] for n in range(size)]
        subtasks = [{"id": f"s{n}", "prompt": "Do it.", "depends_on": after[n]} for n in range(size)]
        plan = self.stack.folder / "plan.json"
        plan.write_text(
            json.dumps({"goal": "Scale", "subtasks": subtasks, "agents": [{"name": "a", "command": script}]})
        )
        run = self.stack.cli("run", plan, "--repo", self.repo, "--detach", **self.client)["id"]
        assert self.stack.cli("wait", run, **self.client)["review"]["reason"] in ("gates_passed", "no_changes")
        listing = [str(self.stack.programs / "reconvene"), "events", run, "--json"]
        events = map(
            json.loads, subprocess.check_output(listing, env=self.stack.environment | self.client).splitlines()[::-1]
        )
        return {event["type"]: datetime.fromisoformat(event["timestamp"]).timestamp() for event in events}


@contextmanager
def pool(stack: Stack, workers: int) -> Iterator[Pool]:
    with stack.fresh() as servers, ExitStack() as running:
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        settings = {"RECONVENE_DATABASE_URL": servers.database_url, "RECONVENE_AMQP_URL": servers.amqp_url}
        for number in range(workers):
            home = stack.folder / uuid.uuid4().hex
            listen = "127.0.0.1:0" if number else address
            command = [
                str(stack.programs / "reconvene-worker"),
                f"--home={home}",
                "--allow-repo=*",
                f"--listen={listen}",
            ]
            log = running.enter_context(open(f"{home}.log", "w+"))
            worker = running.enter_context(subprocess.Popen(command, env=stack.environment | settings, stderr=log))
            running.callback(worker.terminate)
            while "the worker is ready" not in open(log.name).read():
                assert worker.poll() is None, open(log.name).read()
                time.sleep(0.02)
        token = stack.cli("token", "create", "bench", "--scope=review", **settings)["token"]
        yield Pool(stack, {"RECONVENE_URL": f"http://{address}", "RECONVENE_TOKEN": token, **settings})


def efficiency(stack: Stack, workers: int) -> dict[str, float]:
    """The ideal time for 64 turns of 2 s, over the time from their dispatch to the start of assembly."""
    with pool(stack, workers) as running:
        running.run(SLOTS * workers, "sleep 1")
        runs = [running.run(64, 'sleep 2; echo done > "$RECONVENE_SUBTASK"') for _ in range(REPEATS)]
    ideal = 64 * 2 / (SLOTS * workers)
    return spread(ideal / (at["coordinator.assembly_started"] - at["subtask.dispatched"]) for at in runs)


def growth(stack: Stack, is_chained: bool) -> Report:
    """From submission to the card. Each subtask writes one of 100 files, or when flat a file of its own."""
    script = 'echo "$RECONVENE_SUBTASK" > "%s"' % (
        "$((${RECONVENE_SUBTASK#s} % 100))" if is_chained else "$RECONVENE_SUBTASK"
    )
    seconds: dict[int, list[float]] = {200: [], 2000: []}
    with pool(stack, 1) as running:
        running.run(SLOTS, "true")
        for size in [200, 2000, 200]:
            at = running.run(size, script, is_chained)
            seconds[size].append(at["coordinator.assembly_review_requested"] - at["coordinator.started"])
    small, large = spread(seconds[200]), spread(seconds[2000])
    return {"200_seconds": small, "2000_seconds": large, "times_as_long": large["median"] / small["median"]}


def history(stack: Stack) -> Report:
    """The `loop` workload, on an empty database and on one with 100,000 ended runs and 10,000 open cards."""
    program, empty, full = cargo_bench("loop"), [], []
    with stack.fresh() as aged:
        loop.sample([program, aged.database_url, aged.amqp_url], alone=2, together=1)
        stack.sql(aged.database_url, HISTORY)
        for _ in range(REPEATS):
            full.append(loop.sample([program, aged.database_url, aged.amqp_url], alone=2)["runs_per_second"])
            with stack.fresh() as new:
                empty.append(loop.sample([program, new.database_url, new.amqp_url], alone=2)["runs_per_second"])
    return {
        "empty": spread(empty),
        "full": spread(full),
        "full_over_empty": spread(full)["median"] / spread(empty)["median"],
    }


def measure() -> Report:
    with private_stack() as stack:
        by_workers = {str(workers): efficiency(stack, workers) for workers in (1, 2, 4, 8)}
        return {
            "efficiency_by_workers": by_workers,
            "flat": growth(stack, is_chained=False),
            "chained": growth(stack, is_chained=True),
            "history_runs_per_second": history(stack),
            "ratio": min(figure["median"] for figure in by_workers.values()),
        }
