"""OpenAI's Responses API, which Codex speaks."""

import json
from collections.abc import Iterator

import wire_chat
from script import INPUT_TOKENS, OUTPUT_TOKENS, Json, Message, Say
from wire import Call, Response, Tool, event_stream, json_response, new_id, text_of

NAME: str = "responses"
RATE_LIMIT: Json = wire_chat.RATE_LIMIT


def handles(path: str) -> bool:
    return path.endswith("/v1/responses")


def model(path: str, body: Json) -> str:
    return str(body["model"])


def messages(body: Json) -> Iterator[Message]:
    if instructions := body.get("instructions"):
        yield Message("system", instructions)
    for item in body["input"]:
        kind = item.get("type", "message")
        if kind == "message":
            yield Message("system" if item["role"] == "developer" else item["role"], text_of(item["content"]))
        elif kind == "function_call":
            yield Message("assistant", item["arguments"])
        elif kind == "function_call_output":
            yield Message("tool", text_of(item["output"]))


def tools(body: Json) -> Iterator[Tool]:
    for tool in body.get("tools", []):
        if tool["type"] == "function":
            yield Tool(tool["name"], tool.get("parameters", {}))


def respond(path: str, body: Json, answer: Say | Call) -> Response:
    item: Json
    if isinstance(answer, Say):
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        item = {"type": "message", "id": new_id("msg_"), "role": "assistant", "content": content}
        opening = {**item, "content": []}
        delta = {"type": "response.output_text.delta", "content_index": 0, "delta": answer.text}
    else:
        arguments = json.dumps(answer.arguments)
        call = {"call_id": new_id("call_"), "name": answer.name, "arguments": arguments}
        item = {"type": "function_call", "id": new_id("fc_"), **call}
        opening = {**item, "arguments": ""}
        delta = {"type": "response.function_call_arguments.delta", "delta": arguments}
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    head = {"id": new_id("resp_"), "object": "response", "model": body["model"]}
    completed = {**head, "status": "completed", "output": [item], "usage": usage}
    if not body.get("stream"):
        return json_response(completed)
    return event_stream(
        [
            {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
            {"type": "response.output_item.added", "output_index": 0, "item": opening},
            {**delta, "output_index": 0, "item_id": item["id"]},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
            {"type": "response.completed", "response": completed},
        ]
    )
