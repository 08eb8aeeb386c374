"""Google's generateContent API, which Gemini speaks."""

import json
from collections.abc import Iterator

from script import INPUT_TOKENS, OUTPUT_TOKENS, Json, Message, Say
from wire import Call, Response, Tool, event_stream, json_response, new_id, text_of

NAME: str = "gemini"
RATE_LIMIT: Json = {
    "error": {
        "code": 429,
        "message": "Resource has been exhausted (e.g. check quota).",
        "status": "RESOURCE_EXHAUSTED",
    }
}


def handles(path: str) -> bool:
    return path.endswith((":streamGenerateContent", ":generateContent"))


def model(path: str, body: Json) -> str:
    return path.rpartition("/")[2].partition(":")[0]


def messages(body: Json) -> Iterator[Message]:
    if system := text_of(body.get("systemInstruction", {}).get("parts")):
        yield Message("system", system)
    for content in body["contents"]:
        for part in content["parts"]:
            if "functionResponse" in part:
                result = part["functionResponse"]["response"]
                yield Message("tool", "\n".join(map(str, result.values())))
        if text := text_of(content["parts"]):
            yield Message("assistant" if content.get("role") == "model" else "user", text)
        for part in content["parts"]:
            if "functionCall" in part:
                yield Message("assistant", json.dumps(part["functionCall"]["args"]))


def tools(body: Json) -> Iterator[Tool]:
    for group in body.get("tools", []):
        for function in group.get("functionDeclarations", []):
            yield Tool(function["name"], function.get("parametersJsonSchema") or function.get("parameters", {}))


def respond(path: str, body: Json, answer: Say | Call) -> Response:
    part: Json
    if isinstance(answer, Say):
        part = {"text": answer.text}
    else:
        part = {"functionCall": {"name": answer.name, "args": answer.arguments}}
    response = {
        "responseId": new_id(""),
        "modelVersion": model(path, body),
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }
    return event_stream([response]) if path.endswith(":streamGenerateContent") else json_response(response)
