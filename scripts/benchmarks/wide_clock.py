"""Timing one command, request or message, as its user would send it."""

import json
import subprocess
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable
from http.client import HTTPResponse
from pathlib import Path
from typing import Any

from .common import Stack

REPEATS = 3
PATIENCE = 120


class Clock:
    """Each verb fails if the product does, records its time and the size of its answer, and returns the answer."""

    def __init__(self, stack: Stack, repo: Path) -> None:
        self.stack, self.repo = stack, repo
        self.milliseconds: dict[str, list[float]] = defaultdict(list)
        self.sizes: dict[str, int] = defaultdict(int)
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def time(self, name: str, act: Callable[[], bytes], times: int = 1) -> bytes:
        for _ in range(times):
            started = time.perf_counter()
            answer = act()
            self.milliseconds[name].append((time.perf_counter() - started) * 1e3)
        self.sizes[name] = len(answer)
        return answer

    def command(self, name: str, *arguments: str, times: int = REPEATS) -> bytes:
        """The command is the first word of `name`."""
        program, home = self.stack.programs / "reconvene", self.stack.folder / "stack"
        words = [str(program), f"--home={home}", name.split()[0], *arguments]

        def run() -> bytes:
            done = subprocess.run(words, env=self.stack.environment, cwd=self.repo, capture_output=True)
            if done.returncode != 0:
                raise RuntimeError(f"{name} failed: {(done.stdout + done.stderr).decode(errors='replace')}")
            return done.stdout

        return self.time(f"reconvene {name}", run, times)

    def open(self, method: str, path: str, body: Any = None, secret: str | None = None) -> HTTPResponse:
        headers = {"Authorization": f"Bearer {secret or self.stack.at['token']}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self.stack.at["api_url"] + path, data, headers, method=method)
        response: HTTPResponse = self.opener.open(request, timeout=PATIENCE)
        return response

    def request(self, name: str, path: str, body: Any = None, times: int = REPEATS, secret: str | None = None) -> bytes:
        """The method is the first word of `name`."""
        return self.time(name, lambda: self.open(name.split()[0], path, body, secret).read(), times)

    def follow(self, run: str, last: int) -> bytes:
        """The run's stream, up to the event `last`."""
        frames, mark = bytearray(), f"id: {last}\n".encode()
        with self.open("GET", f"/api/runs/{run}/stream") as stream:
            while piece := stream.read1():
                frames += piece
                if mark in frames[-len(piece) - len(mark) :]:
                    return bytes(frames)
        raise RuntimeError(f"the stream ended before the event {last}")

    def sequence(self, run: str) -> int:
        """The newest event of the run, or 0 if there is no such run yet."""
        runs = json.load(self.open("GET", f"/api/runs?id_prefix={run}"))["runs"]
        return int(runs[0]["sequence"]) if runs else 0

    def message(self, key: str, body: dict[str, Any], times: int = 1) -> None:
        """From publishing it in the console to its first event."""
        letter = {"routing_key": key, "properties": {}, "payload": json.dumps(body), "payload_encoding": "string"}

        def publish() -> bytes:
            before, deadline = self.sequence(body["run_id"]), time.monotonic() + PATIENCE
            self.stack.console("POST", "exchanges/%2F/reconvene/publish", letter)
            while self.sequence(body["run_id"]) == before:
                if time.monotonic() > deadline:
                    raise RuntimeError(f"the {key} message had no effect")
                time.sleep(0.002)
            return b""

        self.time(f"message {key}", publish, times)
