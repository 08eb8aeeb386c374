"""The `loop` workload on Temporal's development server, with its data in an SQLite file.

Arguments: the server's program, how many runs to time one at a time, and how many with 200 in flight.
"""

import asyncio
import json
import resource
import sys
import tempfile
import time
import uuid
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.testing import WorkflowEnvironment
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

IN_FLIGHT = 200
LIMITS = ["frontend.rps", "frontend.namespaceRPS", "history.rps", "matching.rps"]
cards: dict[str, asyncio.Event] = {}
merges_started: dict[str, float] = {}


@activity.defn
async def job(kind: str) -> None:
    run = str(activity.info().workflow_id)
    if kind == "last gate":
        cards[run].set()
    elif kind == "merge":
        merges_started[run] = time.perf_counter()


@workflow.defn
class Run:
    is_approved = False

    @workflow.signal
    def approve(self) -> None:
        self.is_approved = True

    @workflow.run
    async def run(self) -> None:
        limit = timedelta(minutes=5)
        await asyncio.gather(*(workflow.execute_activity(job, "turn", start_to_close_timeout=limit) for _ in range(4)))
        for kind in ["assemble", "gate", "turn", "assemble", "last gate"]:
            await workflow.execute_activity(job, kind, start_to_close_timeout=limit)
        await workflow.wait_condition(lambda: self.is_approved)
        await workflow.execute_activity(job, "merge", start_to_close_timeout=limit)


async def one_run(client: Client, places: asyncio.Semaphore) -> tuple[float, float]:
    async with places:
        run, started = uuid.uuid4().hex, time.perf_counter()
        cards[run] = asyncio.Event()
        handle = await client.start_workflow(Run.run, id=run, task_queue="loop")
        await cards[run].wait()
        approved = time.perf_counter()
        await handle.signal(Run.approve)
        await handle.result()
        return (time.perf_counter() - started) * 1e3, (merges_started[run] - approved) * 1e3


async def runs(client: Client, count: int, at_once: int) -> list[tuple[float, float]]:
    places = asyncio.Semaphore(at_once)
    return await asyncio.gather(*(one_run(client, places) for _ in range(count)))


async def main(program: str, alone: int, together: int, folder: str) -> None:
    server = await WorkflowEnvironment.start_local(
        dev_server_existing_path=program,
        dev_server_database_filename=f"{folder}/temporal.db",
        dev_server_log_level="never",
        dev_server_extra_args=[
            "--sqlite-pragma=journal_mode=WAL",
            *(f"--dynamic-config-value={name}=100000" for name in LIMITS),
        ],
    )
    pollers = PollerBehaviorSimpleMaximum(16)
    worker = Worker(
        server.client,
        task_queue="loop",
        workflows=[Run],
        activities=[job],
        workflow_runner=UnsandboxedWorkflowRunner(),
        workflow_task_poller_behavior=pollers,
        activity_task_poller_behavior=pollers,
    )
    async with server, worker:
        await runs(server.client, 10, 10)
        run_ms, approval_ms = zip(*await runs(server.client, alone, 1))
        started = time.perf_counter()
        await runs(server.client, together, IN_FLIGHT)
        rate = together / (time.perf_counter() - started)
    # The server is a child of this process, and is no part of the worker.
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(json.dumps({"run_ms": run_ms, "approval_ms": approval_ms, "runs_per_second": rate, "memory_kb": memory}))


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), scratch))
