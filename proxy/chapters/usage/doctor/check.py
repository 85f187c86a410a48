"""What a check finds, and the small conversation that checks are made with."""

from dataclasses import dataclass
from typing import Literal

from chapters import codec
from chapters.conversation.message import Message, PromptHeader, Tool, ToolCall
from chapters.dialects.chat import write_tool

_TOOL = Tool("read_ledger", "Read a ledger.", {"type": "object", "properties": {"name": {"type": "string"}}})
TOOL_NAME = _TOOL.name


@dataclass(frozen=True)
class Check:
    name: str
    verdict: Literal["ok", "warn", "fail", "skip"]
    finding: str
    remedy: str = ""


def header(text: str, tools: bool) -> PromptHeader:
    return PromptHeader((codec.dumps({"role": "system", "content": text}),), (write_tool(_TOOL),) * tools, text)


def step(number: int, reasoning: str = "") -> list[Message]:
    call = ToolCall(f"call{number:05}", TOOL_NAME, '{"name": "sales"}')  # Mistral's templates want nine characters
    return [Message("assistant", "", (call,), reasoning=reasoning), Message("tool", "It balances.", call_id=call.id)]


def turn(request: str) -> list[Message]:
    return [Message("assistant", "That is done."), Message("user", request)]
