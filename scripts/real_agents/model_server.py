"""A scripted stand-in for the model APIs that the real agents call.

def script(request: Request) -> Reply:
    if not request.is_main:
        return Say("A title")
    return Say("Done.") if request.is_tool_result else Shell("echo hello > hello.txt")

with ModelServer(script) as server:
    ...  # Run an agent against server.url.
    assert "hello.txt" in server.requests[-1].text
"""

import contextlib
import json
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

import wire_anthropic
import wire_chat
import wire_gemini
import wire_responses
from script import RateLimit, Refuse, Request, Say, Script, Unauthorized
from settings import DUMMY_KEY
from wire import Format, Response, json_response, shell_call, shell_tool

FORMATS: tuple[Format, ...] = (wire_anthropic, wire_responses, wire_gemini, wire_chat)


class ModelServer:
    """Serves on a free port of 127.0.0.1 for the length of a `with` block.

    The script runs on each request's own thread, so it may block to imitate a slow model. The block
    re-raises the first failure to answer a request, which an agent would otherwise hide behind retries.
    """

    def __init__(self, script: Script) -> None:
        self.script: Script = script
        self.requests: list[Request] = []
        self.unknown_paths: list[str] = []
        self._failures: list[Exception] = []
        self._http = _HttpServer(self)
        self._thread = threading.Thread(target=self._http.serve_forever, daemon=True)
        self.url: str = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_exception: object) -> None:
        self._http.shutdown()
        self._http.server_close()
        self._thread.join()
        if self._failures:
            raise self._failures[0]

    def answer(self, path: str, payload: bytes, headers: str) -> Response:
        api = next((api for api in FORMATS if api.handles(path)), None)
        if api is None or not payload:
            self.unknown_paths.append(path)
            return _error(404, f"nothing is served at {path}")
        if DUMMY_KEY not in headers:
            return _error(401, "No API key was provided.")
        try:
            return self._complete(api, path, payload)
        except Exception as failure:
            self._failures.append(failure)
            # Not a 500, which agents would retry.
            return _error(400, repr(failure))

    def _complete(self, api: Format, path: str, payload: bytes) -> Response:
        body = json.loads(payload)
        shell = shell_tool(api.tools(body))
        request = Request(api.NAME, api.model(path, body), tuple(api.messages(body)), shell is not None, body)
        self.requests.append(request)
        reply = self.script(request)
        if isinstance(reply, RateLimit):
            return replace(json_response(api.RATE_LIMIT, 429), headers={"Retry-After": "1"})
        if isinstance(reply, Refuse):
            return replace(json_response({"type": "error", "error": reply.error}, reply.status), headers=reply.headers)
        if isinstance(reply, Unauthorized):
            return _error(401, "Incorrect API key provided.")
        if isinstance(reply, Say):
            return api.respond(path, body, reply)
        if shell is None:
            raise ValueError(f"the script answered {reply} to a request that offers no shell tool")
        return api.respond(path, body, shell_call(shell, reply.command))


def _error(status: int, message: str) -> Response:
    return json_response({"error": {"type": "invalid_request_error", "message": message}}, status)


class _HttpServer(ThreadingHTTPServer):
    def __init__(self, model: ModelServer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model: ModelServer = model


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: _HttpServer

    def handle(self) -> None:
        # An agent that is cancelled or killed drops its connections.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        payload = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        response = self.server.model.answer(urlsplit(self.path).path, payload, str(self.headers))
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.body)))
        for name, value in response.headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(response.body)

    do_GET = do_HEAD = do_POST

    def log_message(self, format: str, *args: object) -> None:
        pass
