"""The orchestration alone, against DBOS on the same Postgres, and against Temporal's development server.

A run is four parallel turns, assembly, a gate that rejects, one revision, assembly, a gate that passes, an approval from
outside, and the merge. Every job does nothing.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from .common import TARGET, Report, cargo_bench, private_stack, spread

REPEATS, ALONE, TOGETHER = 5, 200, 1500
PEERS, INSTALLED = Path(__file__).parent / "peers", TARGET / "peers"

Sample = dict[str, float]


def sample(command: Sequence[str | Path], alone: int = ALONE, together: int = TOGETHER) -> Sample:
    """Runs one side once. Its process holds both the worker and the load, and its peak memory is counted whole."""
    environment = {"PATH": os.environ["PATH"], "NODE_PATH": str(INSTALLED / "node_modules"), "NODE_NO_WARNINGS": "1"}
    process = subprocess.Popen([*command, str(alone), str(together)], stdout=subprocess.PIPE, env=environment)
    assert process.stdout
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    result = json.loads(printed.splitlines()[-1])
    return {
        "runs_per_second": result["runs_per_second"],
        "one_run_ms": statistics.median(result["run_ms"]),
        "approval_p50_ms": statistics.median(result["approval_ms"]),
        "approval_p99_ms": statistics.quantiles(result["approval_ms"], n=100, method="inclusive")[98],
        "memory_mb": result.get("memory_kb", usage.ru_maxrss) / 1024,
    }


def summary(samples: list[Sample]) -> Report:
    return {figure: spread(each[figure] for each in samples) for figure in samples[0]}


def install(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def temporal() -> Report | str:
    server, python = INSTALLED / "temporal/bin/temporal", INSTALLED / "python/bin/python"
    if not server.exists():
        if not shutil.which("micromamba"):
            return "not run: its server is installed with micromamba"
        install(sys.executable, "-m", "venv", python.parents[1])
        install("micromamba", "create", "-qy", "-p", server.parents[1], "-c", "conda-forge", "temporalio-cli>=1.7.0")
    install(python, "-m", "pip", "install", "--quiet", "temporalio==1.38.0")
    return summary([sample([python, PEERS / "temporal_loop.py", server], alone=30, together=200)])


def measure() -> Report:
    install("npm", "install", "--silent", "--prefix", INSTALLED, "@dbos-inc/dbos-sdk@5.3.0")
    program, ours, theirs = cargo_bench("loop"), [], []
    with private_stack() as stack:
        for _ in range(REPEATS):
            with stack.fresh() as servers:
                ours.append(sample([program, servers.database_url, servers.amqp_url]))
            with stack.fresh() as servers:
                theirs.append(sample(["node", PEERS / "dbos_loop.js", servers.database_url]))
    sides = {"reconvene": summary(ours), "dbos": summary(theirs)}
    ratios = {name: sides["reconvene"][name]["median"] / sides["dbos"][name]["median"] for name in ours[0]}
    return {**sides, "temporal": temporal(), "reconvene_over_dbos": ratios, "ratio": ratios["runs_per_second"]}
