"""OpenAI's Chat Completions API, which opencode, Qwen and Copilot speak."""

import json
import time
from collections.abc import Iterator

from script import INPUT_TOKENS, OUTPUT_TOKENS, Json, Message, Role, Say
from wire import Call, Response, Tool, event_stream, json_response, new_id, text_of

NAME: str = "chat"
RATE_LIMIT: Json = {
    "error": {
        "message": "Rate limit reached for requests. Please try again in 1s.",
        "type": "requests",
        "param": None,
        "code": "rate_limit_exceeded",
    }
}


def handles(path: str) -> bool:
    return path.endswith("/chat/completions")


def model(path: str, body: Json) -> str:
    return str(body["model"])


def messages(body: Json) -> Iterator[Message]:
    for message in body["messages"]:
        role: Role = "system" if message["role"] == "developer" else message["role"]
        text = text_of(message.get("content"))
        if text or role == "tool":
            yield Message(role, text)
        for call in message.get("tool_calls") or []:
            yield Message("assistant", call["function"]["arguments"])


def tools(body: Json) -> Iterator[Tool]:
    for tool in body.get("tools") or []:
        if function := tool.get("function"):
            yield Tool(function["name"], function.get("parameters", {}))


def respond(path: str, body: Json, answer: Say | Call) -> Response:
    message: Json
    if isinstance(answer, Say):
        message = {"role": "assistant", "content": answer.text}
        finish = "stop"
    else:
        function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
        call = {"index": 0, "id": new_id("call_"), "type": "function", "function": function}
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        finish = "tool_calls"
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    head = {"id": new_id("chatcmpl-"), "created": int(time.time()), "model": body["model"]}
    if not body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return json_response({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    chunk = {**head, "object": "chat.completion.chunk"}
    return event_stream(
        [
            {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            {**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
            {**chunk, "choices": [], "usage": usage},
        ],
        end="data: [DONE]\n\n",
    )
