"""Quoting archived text so that it stays a quotation.

Whatever the proxy adds to a user message has the user's authority. Tool output inside it must not be able to pass
for one of the proxy's headings, nor to end the message with a chat template's control token.
"""

import re

from chapters.window.tidy import without_terminal_noise

_TAGS = (
    r"s|think|role|sop|bos|eos|tool_call|tool_response|(?:start|beginning|end)_of_\w+|(?:seed|minimax):\w+"
    r"|(?:SPECIAL|extra_id)_\d+|__media__|</?SYS>"
)
_CONTROL = re.compile(
    rf"<(?=[|｜]|/?(?:{_TAGS})>|\w+\|>)|\](?=~!?b[\[\]])"
    r"|\[(?=/?(?:INST|THINK|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS|gMASK)\]|e~\[)"
)
_HEADINGS = (
    "(?:Conversation TOC|Resumed conversation|Rules|Standing instructions|Chapters|User's requests|Threads"
    "|Files in hand|In flight|Latest notice|Current request)"
)
# After one `#`, a sentence that merely starts with such a word is a comment in code.
_OURS = re.compile(rf"^(?=[ \t]*(?:##+[ \t]*{_HEADINGS}|#[ \t]*{_HEADINGS}(?! \w)|\[Rules that the user))", re.M | re.I)
_FENCE = re.compile(r"`{3,}")


def inert(text: str) -> str:
    """With a zero-width space inside each control token, which then reads the same and tokenizes as text."""
    plain = without_terminal_noise(text).replace("\x1b", "")  # or a later tidying could join a token's halves
    return _CONTROL.sub("\\g<0>\u200b", plain)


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
