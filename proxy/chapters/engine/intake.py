"""From a request's bytes to its place in the tree, at a cost that follows what is new."""

import threading
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from chapters import codec
from chapters.conversation import habits, speakers
from chapters.conversation.diff import shared_runs
from chapters.conversation.identity import History, Scope
from chapters.conversation.message import Message, PromptHeader
from chapters.dialects.base import Dialect, Request
from chapters.errors import ChaptersError
from chapters.prefix import shared_length
from chapters.store.database import Store
from chapters.store.placement import Placement, place

MOST_MESSAGES = 200_000
_REMEMBERED, _REMEMBERED_BYTES = 64, 32 << 20
_LONG_BODY = 1 << 16
_UNSETTLED = 4  # harnesses still change their last few items, moving cache marks and reminders
_STEP = 16  # items that one request seldom adds more than


@dataclass(frozen=True)
class HarnessRequest:
    """A parsed request, and its place in the tree of conversations.

    `attached` are messages that the harness moves about, and that are therefore no part of the history.
    """

    dialect: Dialect
    request: Request
    history: History
    attached: Sequence[tuple[int, Message]] = ()
    sent: Sequence[Message] = ()  # every message as it is in this request, blanked or not


@dataclass(frozen=True)
class _Reading:
    """A request's raw items and the messages read from them. `ends` has how many items each message has used up."""

    items: list[bytes]
    messages: list[Message]
    ends: list[int]


@dataclass(frozen=True, eq=False)
class _Seen:
    """An earlier request, and what it was identified as."""

    reading: _Reading
    placement: Placement
    size: int = 0
    middle: memoryview | None = None  # the body's bytes from the end of the first item up to the last few


class Intake:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._seen: list[_Seen] = []
        self._lock = threading.Lock()

    def take(self, dialect: Dialect, scope: Scope, body: bytes, keep: bool = True) -> HarnessRequest | None:
        """None for a request that holds no conversation to manage. Unless `keep` is set, it leaves no trace."""
        try:
            request = self._parse(dialect, scope, body)
            if request is None or not request.items:
                return None
            if len(request.items) > MOST_MESSAGES:
                raise ValueError(f"it has {len(request.items):,} messages, and the limit is {MOST_MESSAGES:,}")
            request.header.weight  # noqa: B018 (decodes it, here where that is caught, and off the event loop)
            _check(request.header)
            seen = self._closest(scope, request.items)
            reading = _read(dialect, request.items, seen.reading)
        except ValueError as error:
            raise ChaptersError(f"The request is malformed: {error}.") from error
        except RecursionError as error:
            raise ChaptersError("The request is malformed: its JSON is nested too deeply.") from error

        as_sent = reading.messages
        sent, attached = (as_sent, []) if request.header.tools else habits.split_attachments(as_sent)
        if habits.ends_in_prefill(sent):
            sent, attached = sent[:-1], [*attached, (len(sent), sent[-1])]
        placement = place(self._store, seen.placement, sent, len(request.header.tools), keep)
        placement = _with_voices(placement, bool(request.header.tools))
        history = placement.history
        superseded = seen if seen.placement.history.conversation == history.conversation else None
        if keep:
            self._remember(_Seen(reading, placement, len(body), _middle(body, reading.items)), superseded)
        return HarnessRequest(dialect, request, history, _renumbered(attached, placement), as_sent)

    def _parse(self, dialect: Dialect, scope: Scope, body: bytes) -> Request | None:
        """Most of a body is an earlier body's bytes again. Those are compared, which is far quicker than parsing."""
        for seen in self._seen if len(body) > _LONG_BODY else ():
            if seen.middle is None or seen.placement.history.scope != scope:
                continue
            items = seen.reading.items
            start = body.find(items[0], 0, len(body) - len(seen.middle)) + len(items[0])
            if start >= len(items[0]) and body.startswith(seen.middle, start):
                request = _parsed(dialect, body[:start] + body[start + len(seen.middle) :])
                # Another field may repeat the history, and then the bytes were cut from there.
                echoed = request and any(items[0] in value for value in request.fields.values())
                if request and not echoed and request.items[:2] == [items[0], items[-_UNSETTLED]]:
                    return replace(request, items=[*items[:-_UNSETTLED], *request.items[1:]])
        return _parsed(dialect, body)

    def _closest(self, scope: Scope, items: Sequence[bytes]) -> _Seen:
        """Return the earlier request that this one extends, or else the one that is most like it at both ends."""
        candidates = []
        for seen in self._seen:
            if seen.placement.history.scope == scope:
                shared = shared_length(items, seen.reading.items)
                if shared == len(seen.reading.items) > 2:
                    return seen
                candidates.append((shared, seen))
        latest = set(items[-2 * _STEP :])

        def likeness(candidate: tuple[int, _Seen]) -> int:
            shared, seen = candidate
            return shared + len(latest.intersection(seen.reading.items[shared:][-_STEP:]))

        best = max(candidates, key=likeness, default=None)
        return best[1] if best and likeness(best) else _Seen(_Reading([], [], []), Placement(History(scope)))

    def _remember(self, seen: _Seen, superseded: _Seen | None) -> None:
        with self._lock:
            kept, size = [seen], seen.size
            for other in self._seen[: _REMEMBERED - 1]:
                size += 0 if other is superseded else other.size
                if other is not superseded and size <= _REMEMBERED_BYTES:
                    kept.append(other)
            self._seen = kept


def _parsed(dialect: Dialect, body: bytes) -> Request | None:
    if len(body) > codec.MOST_VALUES:  # in a shorter one, only what is new needs checking
        codec.check_shape(body)
    return dialect.parse(body)


@lru_cache(maxsize=32)
def _check(header: PromptHeader) -> None:
    codec.check_shape(*header.wire, *header.tools)


def _read(dialect: Dialect, items: Sequence[bytes], earlier: _Reading) -> _Reading:
    """Read only the items that the earlier request lacks. A reply can span items, so one at an edge is read again."""
    reading = _Reading([], [], [])
    for run in shared_runs(earlier.items, items):
        first, last = bisect_right(earlier.ends, run.old), bisect_right(earlier.ends, run.old + run.length)
        while first < last and (run.old or run.new) and earlier.messages[first].role == "assistant":
            first += 1
        while first < last and earlier.messages[last - 1].role == "assistant":
            last -= 1
        if first < last:
            start, shift = earlier.ends[first - 1] if first else 0, run.new - run.old
            _read_on(dialect, items[len(reading.items) : start + shift], reading)
            ends = earlier.ends[first:last]
            reading.items.extend(earlier.items[start : ends[-1]])  # the old objects, which the messages share
            reading.messages.extend(earlier.messages[first:last])
            reading.ends.extend([end + shift for end in ends] if shift else ends)
    _read_on(dialect, items[len(reading.items) :], reading)
    return reading


def _read_on(dialect: Dialect, items: Sequence[bytes], reading: _Reading) -> None:
    codec.check_shape(*items)
    new = list(dialect.read(items))
    codec.check_shape(*(codec.encode(call.arguments) for _, message in new for call in message.calls))  # JSON too
    reading.messages.extend(message for _, message in new)
    reading.ends.extend(len(reading.items) + end for end, _ in new)
    reading.items.extend(items)


def _with_voices(placement: Placement, has_tools: bool) -> Placement:
    restamped = [number - 1 for number in placement.restamped]
    messages = speakers.annotated(placement.history.messages, has_tools, restamped)
    return replace(placement, history=replace(placement.history, messages=messages), restamped=())


def _renumbered(attached: Sequence[tuple[int, Message]], placement: Placement) -> Sequence[tuple[int, Message]]:
    """Return the attachments and the inserted messages, each after the number of the one that it stands before."""
    if placement.is_plain:
        return attached
    by_index = [(number - 1, message) for number, message in attached]
    by_index += [(index, placement.sent[index]) for index in placement.inserted]
    return [(placement.number_at(index), message) for index, message in sorted(by_index, key=lambda pair: pair[0])]


def _middle(body: bytes, items: Sequence[bytes]) -> memoryview | None:
    settled = items[:-_UNSETTLED]
    first = body.find(settled[0]) if len(settled) >= 3 else -1
    if first < 0:
        return None
    start = first + len(settled[0])
    gap = body.find(b"{", start) - start
    end = start + sum(map(len, settled[1:])) + gap * (len(settled) - 1)
    evenly_spaced = body.endswith(settled[-1], 0, end) and body.startswith(items[-_UNSETTLED], end + gap)
    return memoryview(body)[start:end] if evenly_spaced else None
