"""What the four wire formats share: their interface, server-sent events and the shell tool."""

import json
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

from script import Json, Message, Say

SHELL_TOOLS: tuple[str, ...] = ("Bash", "bash", "run_shell_command", "exec_command")


@dataclass(frozen=True)
class Response:
    body: bytes
    status: int = 200
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Tool:
    name: str
    schema: Json


@dataclass(frozen=True)
class Call:
    name: str
    arguments: Json


class Format(Protocol):
    """One model API. Each `wire_*` module is one of these."""

    NAME: str
    RATE_LIMIT: Json

    def handles(self, path: str) -> bool: ...

    def model(self, path: str, body: Json) -> str: ...

    def messages(self, body: Json) -> Iterable[Message]: ...

    def tools(self, body: Json) -> Iterable[Tool]: ...

    def respond(self, path: str, body: Json, answer: Say | Call) -> Response: ...


def json_response(body: Json, status: int = 200) -> Response:
    return Response(json.dumps(body).encode(), status)


def event_stream(events: Iterable[Json], end: str = "") -> Response:
    """Server-sent events, each named after its `type` where it has one."""
    lines = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events
    ]
    return Response(("".join(lines) + end).encode(), content_type="text/event-stream")


def new_id(prefix: str) -> str:
    # Random rather than counted, since a resumed conversation may hold ids from an earlier server.
    return prefix + uuid.uuid4().hex[:24]


def text_of(content: Any) -> str:
    """The text of a string, or of a list of parts that may each have some."""
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def shell_tool(tools: Iterable[Tool]) -> Tool | None:
    return next((tool for tool in tools if tool.name in SHELL_TOOLS), None)


def shell_call(tool: Tool, command: str) -> Call:
    properties = tool.schema.get("properties", {})
    arguments: Json = {"cmd" if "cmd" in properties else "command": command}
    if "description" in tool.schema.get("required", []):
        arguments["description"] = "Run a scripted command"
    return Call(tool.name, arguments)
