"""From a request's bytes to its place in the tree, at a cost that follows what is new."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from operator import is_not

from chapters import codec
from chapters.conversation import habits, speakers
from chapters.conversation.identity import History, Scope
from chapters.conversation.message import Message, PromptHeader
from chapters.dialects.base import Dialect, Request
from chapters.errors import ChaptersError
from chapters.prefix import shared_length
from chapters.store import lineage
from chapters.store.database import Store

MOST_MESSAGES = 200_000
_REMEMBERED, _REMEMBERED_BYTES = 64, 32 << 20
_LONG_BODY = 1 << 16
_UNSETTLED = 4  # harnesses still change their last few items, moving cache marks and reminders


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


@dataclass(frozen=True, eq=False)
class _Seen:
    """An earlier request: its raw items, the messages read from them, and what those were identified as."""

    items: Sequence[bytes]
    read: Sequence[tuple[int, Message]]
    sent: Sequence[Message]
    history: History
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
            shared, seen = self._closest(scope, request.items)
            read = _read(dialect, request.items, shared, seen)
        except ValueError as error:
            raise ChaptersError(f"The request is malformed: {error}.") from error
        except RecursionError as error:
            raise ChaptersError("The request is malformed: its JSON is nested too deeply.") from error

        as_sent = [message for _, message in read]
        sent, attached = (as_sent, []) if request.header.tools else habits.split_attachments(as_sent)
        if habits.ends_in_prefill(sent):
            sent, attached = sent[:-1], [*attached, (len(sent), sent[-1])]
        same = shared_length(sent, seen.sent, is_not)
        known = History(scope, "", seen.history.messages[:same], seen.history.keys[:same])
        history = lineage.identify(self._store, known, sent, len(request.header.tools), keep)
        history = replace(history, messages=speakers.annotated(history.messages, bool(request.header.tools)))
        items = [*seen.items[:shared], *request.items[shared:]]  # the old objects, which the messages share
        superseded = seen if seen.history.conversation == history.conversation else None
        if keep:
            self._remember(_Seen(items, read, sent, history, len(body), _middle(body, items)), superseded)
        return HarnessRequest(dialect, request, history, attached, as_sent)

    def _parse(self, dialect: Dialect, scope: Scope, body: bytes) -> Request | None:
        """Most of a body is an earlier body's bytes again. Those are compared, which is far quicker than parsing."""
        for seen in self._seen if len(body) > _LONG_BODY else ():
            if seen.middle is None or seen.history.scope != scope:
                continue
            start = body.find(seen.items[0], 0, len(body) - len(seen.middle)) + len(seen.items[0])
            if start >= len(seen.items[0]) and body.startswith(seen.middle, start):
                request = _parsed(dialect, body[:start] + body[start + len(seen.middle) :])
                # Another field may repeat the history, and then the bytes were cut from there.
                echoed = request and any(seen.items[0] in value for value in request.fields.values())
                if request and not echoed and request.items[:2] == [seen.items[0], seen.items[-_UNSETTLED]]:
                    return replace(request, items=[*seen.items[:-_UNSETTLED], *request.items[1:]])
        return _parsed(dialect, body)

    def _closest(self, scope: Scope, items: Sequence[bytes]) -> tuple[int, _Seen]:
        best = 0, _Seen((), (), (), History(scope))
        for seen in self._seen:
            shared = shared_length(items, seen.items) if seen.history.scope == scope else 0
            if shared > best[0]:
                best = shared, seen
                if shared == len(seen.items) > 2:
                    break
        return best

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


def _read(dialect: Dialect, items: Sequence[bytes], shared: int, seen: _Seen) -> list[tuple[int, Message]]:
    """Read only the items after the `shared` ones. A reply can span items, so one at the edge is read again."""
    read = list(seen.read)
    while read and (read[-1][0] > shared or (read[-1][0] == shared and read[-1][1].role == "assistant")):
        read.pop()
    start = read[-1][0] if read else 0
    codec.check_shape(*items[start:])
    new = [(start + end, message) for end, message in dialect.read(items[start:])]
    codec.check_shape(*(codec.encode(call.arguments) for _, message in new for call in message.calls))  # JSON too
    return read + new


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
