#!/usr/bin/env python3
"""A scripted agent that speaks the Agent Client Protocol.

A test gives it Python in the variables ON_START, ON_OPEN, ON_REOPEN and ON_PROMPT, which may use the names below.
OFFERS lists how it reopens a conversation: `resume`, `load`, both or neither.
"""

import base64
import json
import os
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, NoReturn

Json = dict[str, Any]

shared = Path(os.environ["SHARED"])
state = Path(os.environ["RECONVENE_SESSION_DIR"])
name = os.environ["RECONVENE_AGENT"]
subtask = os.environ.get("RECONVENE_SUBTASK", "")
turn = int(os.environ.get("RECONVENE_TURN", 0))
offers = os.environ.get("OFFERS", "resume load").split()
session = ""
prompt = ""
# The conversation's earlier prompts.
history: list[str] = []
greeting: Json = {}
answer: Json = {"stopReason": "end_turn"}


class Refusal(Exception):
    pass


def refuse(code: int, message: str, **data: str) -> NoReturn:
    raise Refusal({"code": code, "message": message, "data": data})


def send(**message: Any) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def receive() -> Json:
    line = sys.stdin.readline()
    if not line:
        sys.exit(0)
    message: Json = json.loads(line)
    if "method" in message:
        with (shared / f"calls-{name}").open("a") as calls:
            print(message["method"].removeprefix("session/"), file=calls)
    return message


def update(kind: str, **fields: Any) -> None:
    send(method="session/update", params={"sessionId": session, "update": {"sessionUpdate": kind, **fields}})


def say(*pieces: str) -> None:
    for piece in pieces:
        update("agent_message_chunk", content={"type": "text", "text": piece})


def tool(title: str) -> None:
    update("tool_call", toolCallId=str(uuid.uuid4()), title=title)


def write(line: str) -> None:
    """Adds a line to the subtask's file."""
    tool(f"Edit {subtask}.txt")
    with open(f"{subtask}.txt", "a") as file:
        print(line, file=file)


def ask(method: str, **params: Any) -> Json:
    send(id="asked", method=method, params={"sessionId": session, **params})
    return receive()


def spend(total_usd: float | None, tokens_in: int, tokens_out: int, cached: int = 0) -> None:
    if total_usd is not None:
        update("usage_update", used=1, size=2, cost={"amount": total_usd, "currency": "USD"})
    tokens = {"inputTokens": tokens_in, "outputTokens": tokens_out, "cachedReadTokens": cached}
    answer["usage"] = {**tokens, "totalTokens": sum(tokens.values())}


def tell(file: str, text: object = "yes") -> None:
    # Several agents may tell the same at once.
    draft = shared / f".{uuid.uuid4()}"
    draft.write_text(str(text))
    draft.rename(shared / file)


def released(file: str) -> bool:
    return (shared / file).exists()


def hold(file: str) -> None:
    while not released(file):
        time.sleep(0.02)


def until_cancelled() -> None:
    while receive().get("method") != "session/cancel":
        pass
    answer["stopReason"] = "cancelled"


def serve_status(status: Json) -> None:
    """As opencode does, on the port in its arguments and only for its password."""
    secret = base64.b64encode(f"opencode:{os.environ['OPENCODE_SERVER_PASSWORD']}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path.startswith("/session/status") and self.headers["Authorization"] == f"Basic {secret}":
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({session: status}).encode())

    server = HTTPServer(("127.0.0.1", int(sys.argv[-1].removeprefix("--port="))), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def act(hook: str) -> None:
    exec(os.environ.get(hook, ""), globals())


def handle(method: str, params: Json) -> Json:
    global session, prompt, history
    if method == "initialize":
        resume: Json = {"resume": {}} if "resume" in offers else {}
        capabilities = {"loadSession": "load" in offers, "sessionCapabilities": resume}
        return {"protocolVersion": 1, "agentCapabilities": capabilities, **greeting}
    if method == "session/new":
        act("ON_OPEN")
        session = str(uuid.uuid4())
        return {"sessionId": session}
    if method in ("session/resume", "session/load"):
        act("ON_REOPEN")
        session = params["sessionId"]
        history = json.loads((state / session).read_text())
        if method == "session/load":
            say("Replayed history.\nVERDICT: PASS\n")
        return {}
    if method == "session/prompt":
        prompt = params["prompt"][0]["text"]
        (state / session).write_text(json.dumps([*history, prompt]))
        act("ON_PROMPT")
        return answer
    tell(method.removeprefix("session/"), json.dumps(params))
    return {}


act("ON_START")
while True:
    request = receive()
    if "id" in request and "method" in request:
        try:
            send(id=request["id"], result=handle(request["method"], request["params"]))
        except Refusal as refusal:
            send(id=request["id"], error=refusal.args[0])
            # As some agents do.
            os._exit(1)
