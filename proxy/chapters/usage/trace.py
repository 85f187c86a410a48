"""What is remembered of a prompt, so that the next one can be compared with it."""

import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, count
from operator import is_not

from chapters import codec
from chapters.conversation.identity import History, Scope
from chapters.conversation.message import Message, PromptHeader
from chapters.conversation.weight import weigh
from chapters.usage.record import Sent
from chapters.window.view import Entry, Form

PARTS = ("header", "tools", "toc", "user", "assistant", "reasoning", "arguments", "results")


@dataclass(frozen=True, eq=False)
class Trace:
    """A prompt of `tokens` tokens, made from the history that `keys` stand for.

    `entries` has one item for each message, and None for an attachment. `weights` are estimates, by part.
    `archived` is the last message that its TOC covers, and `size` the bytes that it keeps alive, roughly.
    """

    scope: Scope
    conversation: str
    model: str
    keys: Sequence[bytes]
    header: PromptHeader
    messages: Sequence[Message]
    entries: Sequence[Entry | None]
    tokens: int
    weights: Counter[str]
    archived: int
    size: int
    time: float
    hidden_tools: tuple[str, ...]

    @property
    def scale(self) -> float:
        return self.tokens / max(self.weights.total(), 1)

    def parts(self) -> dict[str, int]:
        """The server's count, shared out by the estimates so that the parts add up to it."""
        scale = self.scale
        parts = {name: int(self.weights[name] * scale) for name in PARTS}
        parts[max(PARTS, key=parts.__getitem__)] += self.tokens - sum(parts.values())
        return parts

    def tokens_before(self, index: int) -> int:
        """An estimate for the header and the first `index` messages."""
        return self.tokens - round(sum(message.weight for message in self.messages[index:]) * self.scale)

    def is_behind(self, history: History) -> bool:
        """Whether `history` has only grown since."""
        return len(self.keys) <= len(history.keys) and history.keys[len(self.keys) - 1] == self.keys[-1]


def trace_of(sent: Sent, history: History, model: str, earlier: Trace | None = None) -> Trace:
    """A prompt that extends `earlier` is weighed only where it is new."""
    header, messages = sent.prompt.header, sent.prompt.messages
    entries = sent.view.entries if len(sent.view.entries) == len(messages) else list(_aligned(sent, history))
    if earlier and earlier.header == header and shared(earlier.messages, messages) == len(earlier.messages):
        known, weights, size = len(earlier.messages), earlier.weights.copy(), earlier.size
    else:
        system = weigh(header.text)
        hidden = sum(weigh(codec.dumps(vars(tool)).decode()) for tool in sent.prompt.tools)
        known, weights = 0, Counter(header=system, tools=header.weight - system + hidden)
        size = 2 * sum(map(len, (*header.wire, *header.tools)))
    for message, entry in zip(messages[known:], entries[known:], strict=True):
        weights.update(_weights(message, entry))
        size += 2 * len(message.wire or message.text)
    return Trace(
        *(history.scope, history.conversation, model, history.keys, header, messages, entries),
        *(sent.round.usage.prompt or sent.metered or weights.total(), weights, archived(sent), size, time.monotonic()),
        tuple(tool.name for tool in sent.prompt.tools),
    )


def archived(sent: Sent) -> int:
    return next((entry.number for entry in sent.view.entries[:1] if entry.form is Form.TOC), 0)


def common_keys(one: Sequence[bytes], other: Sequence[bytes]) -> int:
    """Keys are chained, so once two differ all the later ones do."""
    return bisect_left(range(min(len(one), len(other))), True, key=lambda at: one[at] != other[at])


def shared(one: Sequence[Message], other: Sequence[Message]) -> int:
    """How many leading messages read the same. Most are the very same objects."""
    suspects = compress(count(), map(is_not, one, other))
    return next((at for at in suspects if not alike(one[at], other[at])), min(len(one), len(other)))


def alike(one: Message, other: Message) -> bool:
    def content(message: Message) -> Iterable[object]:
        calls = [(call.id, call.name, call.values or call.arguments) for call in message.calls]
        return message.role, message.text, message.reasoning, calls, [media.source for media in message.media]

    return bool(one.wire and one.wire == other.wire) or content(one) == content(other)


def _aligned(sent: Sent, history: History) -> Iterator[Entry | None]:
    waiting = list(reversed(sent.view.entries))
    for message in sent.prompt.messages:
        yield waiting.pop() if waiting and alike(message, waiting[-1].message(history.messages)) else None


def _weights(message: Message, entry: Entry | None) -> dict[str, int]:
    if entry and entry.form is Form.TOC:
        return {"toc": message.weight}
    if message.role != "assistant":
        return {"results" if message.role == "tool" else "user": message.weight}
    reasoning, arguments = weigh(message.reasoning), sum(weigh(call.arguments) for call in message.calls)
    return {"assistant": message.weight - reasoning - arguments, "reasoning": reasoning, "arguments": arguments}
