"""Quoting archived text so that it stays a quotation.

Whatever the proxy adds to a user message has the user's authority. Tool output inside it must not be able to pass
for one of the proxy's headings, nor to end the message with a chat template's control token.
"""

import re

from proxy.window.tidy import without_terminal_noise

_CONTROL = re.compile(
    r"<(?=[|｜]|/?(?:s|think|tool_call|tool_response|start_of_turn|end_of_turn|bos|eos)>|\w+\|>|<SYS>>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS|gMASK|e~\[)\]?)|\](?=~!?b[\[\]])"
)
_OURS = re.compile(
    r"^(?=[ \t]*#{2,3} +(?:Conversation TOC|Rules|Standing instructions|Chapters|User's requests|Threads"
    r"|Files in hand|In flight|Latest notice|Current request))",
    re.M | re.I,
)
_FENCE = re.compile(r"`{3,}")


def inert(text: str) -> str:
    """With a zero-width space inside each control token, which then reads the same and tokenizes as text."""
    return _CONTROL.sub("\\g<0>\u200b", without_terminal_noise(text))


def inline(text: str) -> str:
    return inert(" ".join(text.split()))


def quoted(text: str) -> str:
    return "\n".join(f"> {line}" for line in inert(text).strip().splitlines())


def fenced(text: str) -> str:
    """In a code fence that nothing in the text can close. Unlike `quoted`, this leaves its lines exact."""
    fence = "`" * (max(map(len, _FENCE.findall(text)), default=2) + 1)
    return f"{fence}\n{text}\n{fence}"


def unheaded(text: str) -> str:
    return _OURS.sub(r"\\", inert(text))
