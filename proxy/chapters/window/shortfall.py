"""What a count of a prompt leaves out, as learnt from the size that the server then reports.

A server may count with other code than it generates with. Its report settles the size of that one prompt. To get the
next one right too, the difference is laid on the part that explains it: the header, the reasoning or the rest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from cachetools import FIFOCache

from chapters.conversation.message import Message, PromptHeader
from chapters.conversation.weight import weigh

_REMEMBERED = 64
_AGREED = 24  # tokens by which two counts can differ over the opening of a reply
_LEAST_RATE, _MOST_RATE = 0.4, 4.0  # tokens for each unit of weight, in text that was left out altogether
_MOST_ADDED = 1000  # tokens of a server's own in a header


@dataclass(frozen=True)
class Parts:
    """What was counted: a `header`, unless only new steps were, and the weights of the messages."""

    header: PromptHeader | None
    reasoning: int
    rest: int


def parts_of(header: PromptHeader | None, messages: Sequence[Message]) -> Parts:
    reasoning = sum(weigh(message.reasoning) for message in messages if message.reasoning)
    return Parts(header, reasoning, sum(message.weight for message in messages) - reasoning)


class Shortfall:
    """The tokens that one model's counts miss: so many in a header, and so many for each unit of a message's weight."""

    def __init__(self) -> None:
        # By their tools, since the text of a header may change with every request.
        self._headers: FIFOCache[int, int] = FIFOCache(_REMEMBERED)
        self._reasoning = 0.0
        self._rest = 0.0

    def of(self, parts: Parts) -> int:
        return self._in_header(parts) + round(parts.reasoning * self._reasoning + parts.rest * self._rest)

    def learn(self, parts: Parts, error: int) -> str:
        """Note that `parts` were `error` tokens over their corrected count. Returns the part to blame, if any."""
        if abs(error) <= _AGREED:
            if parts.header:
                self._headers.setdefault(hash(parts.header.tools), 0)
            return ""
        missed, in_rest = self.of(parts) + error, round(parts.rest * self._rest)
        reasoning_before = parts.reasoning * self._reasoning
        in_reasoning = self._laid_on_reasoning(parts, missed - self._in_header(parts) - in_rest)
        if parts.reasoning:
            self._reasoning = in_reasoning / parts.reasoning
        if parts.header:
            # The bound keeps one bad guess from making a header look too large to send.
            most = 2 * parts.header.weight + _MOST_ADDED
            self._headers[hash(parts.header.tools)] = min(max(missed - in_reasoning - in_rest, 0), most)
        elif parts.rest:
            self._rest = min(max((missed - in_reasoning) / parts.rest, 0), 1)
        if 2 * abs(in_reasoning - reasoning_before) > abs(error):
            return "reasoning"
        return "system prompt and tools" if parts.header else "messages"

    def _in_header(self, parts: Parts) -> int:
        return self._headers.get(hash(parts.header.tools), 0) if parts.header else 0

    def _laid_on_reasoning(self, parts: Parts, unexplained: int) -> int:
        """Reasoning is counted whole or not at all, so it explains only a difference of about its own size."""
        if unexplained < parts.reasoning * _LEAST_RATE:
            return 0
        if parts.header and hash(parts.header.tools) not in self._headers:  # which is as likely to be at fault
            return min(unexplained, parts.reasoning)
        return unexplained if unexplained <= parts.reasoning * _MOST_RATE else 0
