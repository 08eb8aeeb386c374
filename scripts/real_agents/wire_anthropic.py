"""Anthropic's Messages API, which Claude speaks."""

import json
from collections.abc import Iterator

from script import INPUT_TOKENS, OUTPUT_TOKENS, Json, Message, Say
from wire import Call, Response, Tool, event_stream, json_response, new_id, text_of

NAME: str = "messages"
RATE_LIMIT: Json = {
    "type": "error",
    "error": {
        "type": "rate_limit_error",
        "message": "This request would exceed your organization's rate limit. Please try again later.",
    },
}


def handles(path: str) -> bool:
    return path.endswith("/v1/messages")


def model(path: str, body: Json) -> str:
    return str(body["model"])


def messages(body: Json) -> Iterator[Message]:
    if system := text_of(body.get("system")):
        yield Message("system", system)
    for message in body["messages"]:
        content = message["content"]
        blocks = content if isinstance(content, list) else []
        if text := text_of(content):
            yield Message(message["role"], text)
        for block in blocks:
            if block["type"] == "tool_use":
                yield Message("assistant", json.dumps(block["input"]))
            elif block["type"] == "tool_result":
                yield Message("tool", text_of(block.get("content")))


def tools(body: Json) -> Iterator[Tool]:
    for tool in body.get("tools", []):
        yield Tool(tool.get("name", ""), tool.get("input_schema", {}))


def respond(path: str, body: Json, answer: Say | Call) -> Response:
    block: Json
    if isinstance(answer, Say):
        block = {"type": "text", "text": answer.text}
        opening = {**block, "text": ""}
        delta = {"type": "text_delta", "text": answer.text}
        stop = {"stop_reason": "end_turn", "stop_sequence": None}
    else:
        block = {"type": "tool_use", "id": new_id("toolu_"), "name": answer.name, "input": answer.arguments}
        opening = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
        stop = {"stop_reason": "tool_use", "stop_sequence": None}
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    message = {"id": new_id("msg_"), "type": "message", "role": "assistant", "model": body["model"]}
    if not body.get("stream"):
        return json_response({**message, **stop, "content": [block], "usage": usage})
    start: Json = {**message, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 0}}
    return event_stream(
        [
            {"type": "message_start", "message": start},
            {"type": "content_block_start", "index": 0, "content_block": opening},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": stop, "usage": usage},
            {"type": "message_stop"},
        ]
    )
