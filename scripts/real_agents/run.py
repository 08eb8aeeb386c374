#!/usr/bin/env python3
"""Run the six real coding agents through Reconvene, with the sandbox on, and print the table for docs/agents.md.

No model is behind them: a scripted server answers, in a network namespace that has only loopback, and all keys are
dummies. Needs Python 3.11, `unshare`, `setpriv`, `ip`, `openssl`, and what scripts/setup installs. The agents take 2 GB.
"""

import argparse
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

sys.dont_write_bytecode = True

from checks import Cells, Trial
from install import PACKAGES, InstallError, install
from model_server import ModelServer
from product import Failed, Reconvene
from script import Say
from settings import PRESETS
from stages import STAGES

ROOT: Path = Path(__file__).resolve().parents[2]
SYSTEM_PATH: str = "/usr/bin:/bin:/usr/sbin:/sbin"


def options() -> argparse.Namespace:
    checks = [check.__name__ for _, checks in STAGES for check in checks]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", type=Path, default=ROOT / "target/real-agents", help="where to install them")
    parser.add_argument("--reconvene", type=Path, help="the program to try (default: build it)")
    parser.add_argument("--presets", nargs="+", choices=list(PRESETS), default=list(PRESETS))
    parser.add_argument("--checks", nargs="+", choices=checks, default=checks)
    parser.add_argument("--verbose", action="store_true", help="print every run's events and logs")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    return parser.parse_args()


def enter_namespace(given: argparse.Namespace) -> None:
    """Does all that needs the network, and starts this script again with none and with an empty environment."""
    try:
        path = os.pathsep.join([*map(str, install(given.agents)), SYSTEM_PATH])
    except InstallError as error:
        sys.exit(f"error: {error}")
    if given.reconvene is None:
        subprocess.run(["cargo", "build", "--locked", "--target-dir", "target"], cwd=ROOT, check=True)
    program = (given.reconvene or ROOT / "target/debug/reconvene").resolve()
    # Bringing loopback up takes capabilities, which bubblewrap then refuses to inherit.
    user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    start = 'ip link set lo up && exec setpriv --ambient-caps=-all --inh-caps=-all "$@"'
    again = [sys.executable, __file__, *sys.argv[1:], "--reconvene", str(program), "--inside"]
    os.execvpe("unshare", ["unshare", "--net", *user, "sh", "-c", start, "sh", *again], {"PATH": path})


def try_all(given: argparse.Namespace, reconvene: Reconvene, server: ModelServer) -> dict[str, Cells]:
    results: dict[str, Cells] = {preset: {} for preset in given.presets}
    for user, checks in STAGES:
        if not any(check.__name__ in given.checks for check in checks):
            continue
        reconvene.up(user(server.url))
        for preset in given.presets:
            for check in (check for check in checks if check.__name__ in given.checks):
                has_failed = False
                try:
                    cells = check(Trial(preset, reconvene, server))
                except Failed as failure:
                    print(f"{preset}: {failure}", file=sys.stderr)
                    cells, has_failed = {check.__name__: "FAILED"}, True
                results[preset] |= cells
                print(f"{preset}: {cells}", file=sys.stderr)
                while reconvene.runs:
                    run = reconvene.runs.pop()
                    if has_failed or given.verbose:
                        print(run.call("events"), run.call("logs"), file=sys.stderr)
                    run.call("steer", "stop")
    return results


def table(results: dict[str, Cells]) -> str:
    versions = dict(zip(PRESETS, PACKAGES.values(), strict=True))
    names = dict.fromkeys(name for cells in results.values() for name in cells)
    rows = [["", *results], ["---"] * (len(results) + 1), ["Version", *(versions[preset] for preset in results)]]
    rows += [[name, *(cells.get(name, "") for cells in results.values())] for name in names]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    given = options()
    if not given.inside:
        enter_namespace(given)
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("error: the network namespace has more than loopback")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Codex withholds some of its tools if its home is below /tmp.
    scratch = tempfile.TemporaryDirectory(prefix="reconvene-agents-", dir="/var/tmp")
    with scratch as folder, ModelServer(lambda _: Say("")) as server:
        reconvene = Reconvene(given.reconvene, Path(folder), os.environ["PATH"])
        try:
            results = try_all(given, reconvene, server)
        finally:
            reconvene.call("down")
    print(table(results))
    sys.exit(any("FAILED" in cells.values() for cells in results.values()))


if __name__ == "__main__":
    main()
