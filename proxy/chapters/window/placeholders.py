"""Finding the proxy's own markers in a model's calls. A small model copies them into files as if they were content."""

import re
from collections.abc import Iterator, Sequence

from chapters.conversation.message import Message, ToolCall
from chapters.window import wording
from chapters.window.context import Context

_REFERENCE = re.compile(r"\b(?:m\d+|[0-9a-f]{12})\b")
_QUOTED = 80  # characters of a marker


def copied_marker(call: ToolCall, sent: Sequence[Message]) -> str:
    """Return a marker in the call that is nowhere in the messages as the harness `sent` them, or else nothing."""
    markers = dict.fromkeys(wording.MARKER.findall(call.readable()))
    return next((marker for marker in markers if not any(marker in text for text in _texts(sent))), "")


def refusal(marker: str, context: Context) -> str:
    """Return the result of a call that was not run: for holding `marker` or, with none, for another call's fault."""
    if not marker:
        return wording.NOT_RUN_EITHER
    reference = _REFERENCE.search(marker) if context.has_tool else None
    how = wording.WHERE_THE_TEXT_IS.format(how=context.how_to_read(reference[0])) if reference else ""
    return wording.NOT_RUN.format(marker=marker if len(marker) <= _QUOTED else f"{marker[:_QUOTED]}…", how=how)


def _texts(messages: Sequence[Message]) -> Iterator[str]:
    """Yield what the world outside holds. The model's own prose may repeat a marker, and proves nothing."""
    for message in messages:
        if message.role == "assistant":
            yield from (call.readable() for call in message.calls)
        else:
            yield message.text
