"""The latest prompt of each recent conversation: what the server's cache ought to hold."""

from chapters.conversation.identity import History
from chapters.conversation.message import PromptHeader
from chapters.usage.trace import Trace, alike, common_keys

_MOST, _MOST_BYTES = 32, 32 << 20
_KEY_BYTES = 64


class Recent:
    def __init__(self) -> None:
        self.traces: list[Trace] = []  # the newest first

    def before(self, history: History, model: str, header: PromptHeader) -> Trace | None:
        """The prompt that this history follows on from. An edit makes a new branch, so ids cannot say."""

        def closeness(trace: Trace) -> int:
            if (trace.scope, trace.model) != (history.scope, model):
                return 0
            if trace.is_behind(history) and trace.header == header:
                return len(trace.keys) + 2  # ahead of a side request that also held the reply to it
            common = common_keys(trace.keys, history.keys)
            if len(history.keys) == 1 or (common == 1 and trace.header != header and len(trace.keys) > 1):
                return 0  # such as a request for a title, which opens with the same words
            return common or _only_opening_differs(trace, history)

        best = max(self.traces, key=closeness, default=None)
        return best if best and closeness(best) else None

    def add(self, trace: Trace, history: History) -> None:
        """Remember a prompt. An earlier one with another header stays, since this may be only a side request."""
        kept, size = [trace], trace.size
        for other in self.traces[: _MOST - 1]:
            superseded = other.is_behind(history) and (other.model, other.header) == (trace.model, trace.header)
            if superseded:
                continue
            size += other.size + _KEY_BYTES * len(other.keys)
            if size <= _MOST_BYTES:
                kept.append(other)
        self.traces = kept


def _only_opening_differs(trace: Trace, history: History) -> bool:
    length = len(trace.keys)
    ends = trace.messages[-2:], history.messages[length - 2 : length]
    return 3 <= length <= len(history.keys) and all(map(alike, *ends))
