"""Finding a request's place among the stored conversations, whether its client only appends or changes its history."""

import logging
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter, is_not

from chapters.conversation import alignment
from chapters.conversation.alignment import LONG_STRETCH, Alignment
from chapters.conversation.differences import Course, Kind
from chapters.conversation.identity import History, Scope
from chapters.conversation.message import Message
from chapters.errors import ChaptersError, StoreError
from chapters.prefix import shared_length
from chapters.store import lineage, versions
from chapters.store.database import Store
from chapters.store.lineage import Retraced

log = logging.getLogger(__name__)

_LOOKED_UP = 48  # of a request's latest messages
_HITS = 3  # messages whose conversations are compared with the request
_IN_SCOPE = "CROSS JOIN conversations c ON c.id = m.conversation WHERE (owner, project, dialect) = (?, ?, ?)"


@dataclass(frozen=True)
class Placement:
    """The history that the messages `sent` were taken for, with the number that each has in it.

    Those `inserted`, by index, are no part of it, and have the number of the message that they stand before.
    `placeholders` are those with which the client blanks old messages. `restamped` has the numbers of the messages
    in which this request changed only a clock.
    """

    history: History
    sent: Sequence[Message] = ()
    numbers: Sequence[int] = range(0)
    inserted: Sequence[int] = ()
    placeholders: frozenset[str] = frozenset()
    restamped: Sequence[int] = ()

    @property
    def is_plain(self) -> bool:
        """Whether the history is the request itself, as it is for a client that only appends."""
        return isinstance(self.numbers, range)

    def number_at(self, index: int) -> int:
        """Return the number of the message that something put in at `index` of the request stands before."""
        return self.numbers[index] if index < len(self.numbers) else len(self.history.keys) + 1

    def course(self) -> Course:
        numbers, digests = list(self.numbers), list(map(attrgetter("digest"), self.sent))
        for index in reversed(self.inserted):
            del numbers[index], digests[index]
        return Course(self.history, numbers, digests, self.placeholders)


def place(store: Store, earlier: Placement, sent: Sequence[Message], tools: int, keep: bool = True) -> Placement:
    """Place `sent` in the tree. `earlier` is the recent request that is most like it, which may be empty.

    Unless `keep` is set, nothing is written.
    """
    scope, same = earlier.history.scope, shared_length(sent, earlier.sent, is_not)
    if earlier.is_plain:
        known = History(scope, "", earlier.history.messages[:same], earlier.history.keys[:same])
    elif same == len(earlier.sent) and lineage.is_tip(store, earlier.history.tip):
        return _gone_on(store, earlier, sent, tools, keep)
    else:
        known = History(scope)

    # The request before spares a client that changes its history every time from reading it out of the store.
    found = None if earlier.is_plain else _aligned_with_earlier(store, earlier, sent)
    if found is None:
        retraced = lineage.retrace(store, known, sent)
        rest = sent[len(retraced.history.keys) :]
        if not _is_settled(retraced, sent):
            found = _aligned_with_earlier(store, earlier, sent) if earlier.is_plain else None
            found = found or _aligned_with_stored(store, retraced, sent)
        if found is None or (found.taken, found.reaches_tip) <= (len(retraced.history.keys), retraced.is_tip):
            history = lineage.extended(store, retraced, rest, tools, keep)
            if keep and len(retraced.history.keys) > len(known.keys):  # it is as first sent, whatever it was meanwhile
                _record(store, history, [row["number"] for row in versions.current(store, history.conversation)])
            return Placement(history, sent, range(1, len(sent) + 1))

    revised = alignment.revised(found)
    restamped = [found.course.numbers[each.old] for each in found.differences if each.kind is Kind.RESTAMPED]
    taken = sent[: found.taken]
    start = Placement(revised.history, taken, revised.numbers, revised.inserted, found.placeholders, restamped)
    if not lineage.filed_under(store, start.history.tip):  # it was forgotten just now
        return place(store, Placement(History(scope)), sent, tools, keep)
    return _gone_on(store, start, sent, tools, keep, revised.changed)


def _gone_on(
    store: Store, start: Placement, sent: Sequence[Message], tools: int, keep: bool, changed: Sequence[int] = ()
) -> Placement:
    """Add what `sent` has after `start`, and store the versions of the messages that are `changed` in that."""
    before, rest = start.history, sent[len(start.sent) :]
    retraced = lineage.followed(store, before, rest)
    history = lineage.extended(store, retraced, rest[len(retraced.history.keys) - len(before.keys) :], tools, keep)
    if keep:
        _record(store, history, changed if history.conversation == before.conversation else history.versions)
    numbers = [*start.numbers, *range(len(before.keys) + 1, len(history.keys) + 1)]
    return replace(start, history=history, sent=sent, numbers=numbers)


def _record(store: Store, history: History, changed: Collection[int]) -> None:
    """Store these messages' versions. A request that ends short of a conversation's end says nothing of them."""
    try:
        if changed and history.durable and lineage.is_tip(store, history.tip):
            versions.record(store, history, changed)
    except StoreError as error:
        log.warning("%s", error)


def _is_settled(retraced: Retraced, sent: Sequence[Message]) -> bool:
    """Whether the stored path that a request retraces exactly leaves no reason to look for another."""
    length = len(retraced.history.keys)
    if length == len(sent):
        return True
    if not retraced.is_tip:
        return not any(message.from_model for message in sent)
    # A new conversation's opening is also the opening of a long one that has dropped what came next.
    return length > LONG_STRETCH or sum(message.from_model for message in sent[length:]) <= 1


def _aligned_with_earlier(store: Store, earlier: Placement, sent: Sequence[Message]) -> Alignment | None:
    """Return an alignment that leaves no doubt: one with the whole of a long conversation as it stands."""
    if len(earlier.history.keys) <= LONG_STRETCH or not lineage.is_tip(store, earlier.history.tip):
        return None
    found = alignment.align(earlier.course(), sent)
    return found if found and found.reaches_tip else None


def _aligned_with_stored(store: Store, retraced: Retraced, sent: Sequence[Message]) -> Alignment | None:
    found = []
    for conversation in _candidates(store, retraced.history, sent):
        try:
            found.append(alignment.align(_stored_course(store, conversation), sent))
        except ChaptersError as error:  # one that is damaged, or was forgotten just now, must not stop this one
            log.warning("%s", error)
    return alignment.best([each for each in found if each])


def _candidates(store: Store, retraced: History, sent: Sequence[Message]) -> list[str]:
    """Return the conversations that have one of the latest steps, or end just after what was retraced."""
    found, hits = [], 0
    for message in reversed(sent[len(retraced.keys) :][-_LOOKED_UP:]):
        rows = _holding(store, retraced.scope, message) if message.from_model or message.call_id else []
        for row in rows:
            found += [row["conversation"], *_ending_after(store, row["key"], row["number"])]
        hits += bool(rows)
        if hits == _HITS:
            break
    if sum(message.from_model for message in sent[len(retraced.keys) :]) > 1:
        found += _latest(store, retraced.scope)  # its client may have spelt its JSON another way
    return list(dict.fromkeys([*found, *_ending_after(store, retraced.tip, len(retraced.keys))]))


def _holding(store: Store, scope: Scope, message: Message) -> list[sqlite3.Row]:
    query = f"SELECT key, number, conversation FROM messages m {_IN_SCOPE} AND digest = ? ORDER BY m.id DESC LIMIT 3"
    return store.all(query, [scope.owner, scope.project, scope.dialect, message.digest])


def _latest(store: Store, scope: Scope) -> list[str]:
    query = "SELECT id FROM conversations WHERE (owner, project, dialect) = (?, ?, ?) ORDER BY updated DESC LIMIT 2"
    return [row[0] for row in store.all(query, [scope.owner, scope.project, scope.dialect])]


def _ending_after(store: Store, key: bytes, number: int) -> list[str]:
    """Return the latest conversations that go on from the message at `key` for a few messages only."""
    query = """SELECT c.id FROM messages m CROSS JOIN conversations c ON c.id = m.conversation
        WHERE m.parent = ? AND c.length <= ? ORDER BY m.id DESC LIMIT 16"""
    return [row[0] for row in store.all(query, [key, number + LONG_STRETCH])]


def _stored_course(store: Store, conversation: str) -> Course:
    history, digests = lineage.load_with_digests(store, conversation)
    withheld = {number for number, version in history.versions.items() if version.revision.withholds}
    numbers = [number for number in range(1, len(digests) + 1) if number not in withheld]
    return Course(history, numbers, [digests[number - 1] for number in numbers])
