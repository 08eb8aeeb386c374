"""What the sandbox costs: starting one, and a download through its proxy against the same with none.

It runs in a network namespace of its own, whose loopback also has a public address for the server.
"""

import json
import os
import ssl
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from .common import PROGRAMS, Report, spread

ADDRESS, SIZE, REPEATS, STARTS = "192.0.2.1", 200_000_000, 9, 200
BLOCK = os.urandom(1_000_000)


class Download(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Length", str(SIZE))
        self.end_headers()
        for _ in range(SIZE // len(BLOCK)):
            self.wfile.write(BLOCK)

    def log_message(self, format: str, *args: object) -> None:
        pass


def serve(folder: Path, scheme: str) -> str:
    server = ThreadingHTTPServer((ADDRESS, 0), Download)
    if scheme == "https":
        request = ["openssl", "req", "-x509", "-noenc", "-subj", "/CN=a", "-out", "cert.pem", "-keyout", "key.pem"]
        subprocess.run(request, cwd=folder, capture_output=True, check=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / "cert.pem", folder / "key.pem")
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"{scheme}://{ADDRESS}:{server.server_port}/"


def doctor(program: Path, folder: Path, gates: list[str], *flags: str) -> float:
    """Seconds. It starts one sandbox to look for each gate's program."""
    tables = [f'[[gates]]\nname = "g{n}"\nkind = "build-test"\ncommand = "{it}"\n' for n, it in enumerate(gates)]
    (folder / "repo/reconvene.toml").write_text('[[agents]]\nname = "a"\ncommand = "true"\n' + "".join(tables))
    environment, started = {"HOME": str(folder / "user"), "PATH": os.environ["PATH"]}, time.perf_counter()
    subprocess.run([program, "doctor", *flags], cwd=folder / "repo", env=environment, capture_output=True, check=True)
    return time.perf_counter() - started


def start_up_ms(program: Path, folder: Path) -> float:
    return (doctor(program, folder, ["true"] * STARTS) - doctor(program, folder, [])) / STARTS * 1_000


def download(program: Path, folder: Path, scheme: str) -> Report:
    """Into a file, as a package manager would. Each sample times itself."""
    out, times = folder / "out", folder / "out/times"
    command = f"curl -fsk -o {out}/file -w '%{{time_total}} ' {serve(folder, scheme)} >> {times}; rm {out}/file"
    times.write_text("")
    for _ in range(REPEATS):
        subprocess.run(command, shell=True, check=True)
        doctor(program, folder, [command], "--gates", f"--writable={out}", f"--allow-host={ADDRESS}")
    seconds = list(map(float, times.read_text().split()))
    direct, proxied = seconds[::2], seconds[1::2]
    ratio = statistics.median(proxied) / statistics.median(direct)
    return {"direct_s": spread(direct), "through_the_proxy_s": spread(proxied), "ratio": ratio}


def make_project(folder: Path) -> None:
    for name in ("user", "repo", "out"):
        (folder / name).mkdir()
    git = ["git", "-c", "user.name=Tester", "-c", "user.email=tester@localhost"]
    for arguments in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "Start"]):
        subprocess.run([*git, *arguments], cwd=folder / "repo", check=True)


def measure_inside(program: Path) -> Report:
    with tempfile.TemporaryDirectory(prefix="reconvene-bench-") as name:
        folder = Path(name)
        make_project(folder)
        start_up = spread(start_up_ms(program, folder) for _ in range(REPEATS))
        downloads = {scheme: download(program, folder, scheme) for scheme in ("https", "http")}
    return {"start_up_ms": start_up, **downloads, "ratio": downloads["https"]["ratio"]}


def measure() -> Report:
    # Setting the address takes capabilities, which bubblewrap then refuses to inherit.
    user = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    start = f"ip link set lo up && ip address add {ADDRESS} dev lo"
    start += ' && exec setpriv --ambient-caps=-all --inh-caps=-all "$@"'
    again = ["unshare", "--net", *user, "sh", "-c", start, "sh", sys.executable, "-m", __name__]
    report: Report = json.loads(subprocess.check_output(again, cwd=Path(__file__).parents[1]))
    return report


if __name__ == "__main__":
    print(json.dumps(measure_inside(PROGRAMS / "reconvene")))
