"""The scripted server's chat template. It refuses what `strict.jinja` and llama.cpp refuse, in the same words."""

from __future__ import annotations

import json
from typing import Any

from tests.support.tokens import END, START

Json = dict[str, Any]
IMAGE_TOKENS = 600
REPLY_OPENING = f"{START}assistant\n"


class RefusalError(Exception):
    """The request cannot be served; the server answers with this status and error object."""

    def __init__(self, status: int, kind: str, message: str, **details: Any) -> None:
        super().__init__(message)
        self.status = status
        self.error = {"code": status, "message": message, "type": kind, **details}


def text_of(message: Json) -> str:
    """A message's text; a part that is not text stands as `IMAGE_TOKENS` words."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", " image" * IMAGE_TOKENS) for part in content)


def render(body: Json, strict: bool = True) -> str:
    """The prompt for a Chat Completions request. Only a `strict` template minds the order of messages."""
    messages = body.get("messages")
    if not isinstance(messages, list) or not all(isinstance(one, dict) and "role" in one for one in messages):
        raise RefusalError(400, "invalid_request_error", "Expected 'messages' to be an array of messages")
    if strict:
        check_order([message["role"] for message in messages])
    tools = "".join(json.dumps(tool, ensure_ascii=False) + "\n" for tool in body.get("tools") or [])
    header = f"{START}tools\n{tools}{END}" if tools else ""
    return header + "".join(map(render_message, messages)) + REPLY_OPENING


def check_order(roles: list[str]) -> None:
    if roles[-2:] == ["assistant", "assistant"]:
        raise RefusalError(
            400, "invalid_request_error", "Cannot have 2 or more assistant messages at the end of the list."
        )
    previous, asked = None, False
    for role in roles:
        if fault := order_fault(role, previous, asked):
            raise RefusalError(400, "invalid_request_error", f"Error: Jinja Exception: {fault}")
        previous, asked = role, asked or role == "user"


def order_fault(role: str, previous: str | None, asked: bool) -> str | None:
    if role in ("system", "developer") and previous:
        return "a system message may only come first"
    if role == "user" and previous in ("user", "tool"):
        return f"a user message may not follow a {previous} message"
    if role == "assistant" and not asked:
        return "a user message must come before the first reply"
    if role == "tool" and previous not in ("assistant", "tool"):
        return "a tool result must follow its call"
    return None


def render_message(message: Json) -> str:
    thought = message.get("reasoning_content")
    text = (f"<think>{thought}</think>" if thought else "") + text_of(message)
    for call in message.get("tool_calls") or []:
        name, arguments = call["function"]["name"], call["function"]["arguments"]
        text += f'\n<tool_call>{{"name": "{name}", "arguments": {render_arguments(arguments)}}}</tool_call>'
    return f"{START}{message['role']}\n{text}{END}"


def render_arguments(arguments: str | Json) -> str:
    try:
        text = json.dumps(json.loads(arguments) if isinstance(arguments, str) else arguments, ensure_ascii=False)
        text.encode()  # Fails on a lone surrogate that was escaped inside the arguments.
    except ValueError as error:
        raise RefusalError(500, "server_error", f"Failed to parse tool call arguments as JSON: {error}") from error
    return text
