"""Quoting archived text so that it stays a quotation.

Whatever the proxy adds to a user message has the user's authority. Tool output inside it must not be able to pass
for one of the proxy's headings or labels, nor to end the message with a chat template's control token.
"""

import re
from collections.abc import Iterable

from chapters.window import wording
from chapters.window.terminal import without_terminal_noise

_TAGS = (
    r"s|think|role|sop|bos|eos|tool_call|tool_response|(?:start|beginning|end)_of_\w+|(?:seed|minimax):\w+"
    r"|(?:SPECIAL|extra_id)_\d+|__media__|</?SYS>"
)
_CONTROL = re.compile(
    rf"<(?=[|｜]|/?(?:{_TAGS})>|\w+\|>)|\](?=~!?b[\[\]])"
    r"|\[(?=/?(?:INST|THINK|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS|gMASK)\]|e~\[)"
)
_LABEL_WORDS = 3  # that make a line pass for a label, however it goes on
_GAPS = re.compile(r"[\s\u200b-\u200f\u2060\ufeff]+")  # spaces of any width, or of none
_FENCE = re.compile(r"`{3,}")


def _any_of(templates: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(wording.pattern_of, templates))})"


def _start_of(label: str) -> str:
    """As many of a label's words as tell it from ordinary text. A field could be anything, so it does not count."""
    words = label.split()
    own = [at for at, word in enumerate(words) if "{" not in word]
    if label.startswith("[") and len(own) >= _LABEL_WORDS:
        return " ".join(words[: own[_LABEL_WORDS - 1] + 1]).rstrip(".,:;]")
    return label


_HEADING = _any_of(heading.partition(" (")[0] for heading in wording.HEADINGS)
_LABEL = _any_of(map(_start_of, wording.LABELS))
# After one `#`, a sentence that merely starts with a heading's word is a comment in code.
_OURS = re.compile(rf"##+ ?{_HEADING}|# ?{_HEADING}(?! \w)|{_LABEL}", re.I)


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
    """With a backslash before each line that starts as a heading or a label in `wording` does."""
    lines = inert(text).split("\n")
    return "\n".join(f"\\{line}" if _OURS.match(_GAPS.sub(" ", line).lstrip()) else line for line in lines)
