"""Taking a request for a stored history that its client has changed, as far as the evidence goes.

A difference is believed on the strength of what follows it. The best evidence is that the request has the
conversation's last messages and adds a reply to them. Without that it takes a long stretch in common, so that sharing
a few messages never joins two conversations.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from chapters.conversation import habits, likeness
from chapters.conversation.differences import Comparison, Course, Difference, Kind, marks_of
from chapters.conversation.identity import RUNNING, WITHHELD, History, Revision, Version
from chapters.conversation.message import Message

LONG_STRETCH = 8  # messages
_MOST_DELETED = 4  # of the oldest messages; a longer gap is a client's own window, and not a person's deletion
_LEAST_DISTINCT = 80  # characters; two chats may well share fewer
_MOST_INSERTED = 4000  # estimated tokens, which stay in every view
_REVISIONS = {
    Kind.RESTAMPED: Revision.RESTAMPED,
    Kind.REWORDED: Revision.REWORDED,
    Kind.SHORTENED: Revision.SHORTENED,
}


@dataclass(frozen=True)
class Alignment:
    """The first `taken` messages of `sent` are the first `retraced` of the course, but for the `differences`.

    The first `fitting` would be, if every difference short of an edit were believed.
    """

    course: Course
    sent: Sequence[Message]
    differences: Sequence[Difference]
    retraced: int
    taken: int
    fitting: int
    placeholders: frozenset[str]

    @property
    def reaches_tip(self) -> bool:
        return self.retraced == len(self.course.numbers)

    @property
    def length(self) -> int:
        """The number of stored messages that it goes on from."""
        return self.course.number_before(self.retraced)

    @property
    def restores(self) -> bool:
        """Whether it gives the conversation text that the request lacks."""
        return any(each.kind in (Kind.BLANKED, Kind.DROPPED) for each in self.differences)


@dataclass(frozen=True)
class Revised:
    """A history as an alignment leaves it. `changed` has the numbers of the messages with a new version.

    `numbers` has one for each message taken. For those `inserted`, by index, it is that of the message after it.
    """

    history: History
    numbers: list[int]
    inserted: list[int]
    changed: list[int]


def align(course: Course, sent: Sequence[Message]) -> Alignment | None:
    """Return how far the request retraces the course, or None if that is too little to tell."""
    digests = list(map(attrgetter("digest"), sent))
    if _is_respelt(course, sent):
        stored = map(course.message, range(len(course.numbers)))
        course = replace(course, digests=list(map(likeness.exact_fingerprint, stored)))
        digests = list(map(likeness.exact_fingerprint, sent))
    comparison = Comparison(course, sent, digests)
    differences = comparison.differences
    old, new = (differences[-1].old_end, differences[-1].new_end) if differences else (0, 0)
    retraced, taken = len(course.numbers), new + len(course.numbers) - old
    inserted = sum(sent[each.new].weight for each in differences if each.kind is Kind.INSERTED)

    fitting = differences[-1].new if differences and differences[-1].kind is Kind.EDITED else taken
    believed = len(differences)
    for at in reversed(range(len(differences))):
        each = differences[at]
        goes_on = retraced == len(course.numbers) and taken <= comparison.newest_reply
        is_too_much = each.kind is Kind.INSERTED and inserted > _MOST_INSERTED
        if each.kind is Kind.EDITED or is_too_much or not _is_believed(each, comparison, retraced, goes_on):
            retraced, taken, believed = each.old, each.new, at
    found = Alignment(course, sent, differences[:believed], retraced, taken, fitting, comparison.placeholders)
    has_reply = any(message.from_model for message in sent[:taken])
    return found if has_reply or _is_second_request(found) else None


def best(alignments: Sequence[Alignment]) -> Alignment | None:
    """Choose the one that explains the most. If two would restore different text, there is no telling which."""
    # Where another branch fits further, the text that was blanked is more likely to be that one's.
    furthest = max((each.fitting for each in alignments), default=0)
    safe = [each for each in alignments if each.fitting == furthest or not each.restores]
    most = max((each.taken for each in safe), default=0)
    longest = [each for each in safe if each.taken == most]
    if all(each.restores for each in longest):
        ends = {each.course.history.keys[each.length - 1] for each in longest}
        if len(ends) != 1:
            return None
    return min(longest, key=lambda each: (each.restores, not each.reaches_tip, _distance(each)))


def revised(alignment: Alignment) -> Revised:
    """Return the stored history up to the alignment's end, with each message as the client now has it."""
    course, length = alignment.course, alignment.length
    draft = _Draft(course.history, length)
    numbers: list[int] = []
    inserted: list[int] = []
    old = 0
    for each in alignment.differences:
        numbers += course.numbers[old : each.old]
        old = each.old_end
        if each.kind is Kind.INSERTED:
            inserted.append(each.new)
            numbers.append((numbers[-1] + (each.new - 1 not in inserted)) if numbers else 1)
        elif each.kind is Kind.MOVED:
            draft.withhold(course.numbers[each.old], Revision.MOVED)
        elif each.kind is Kind.DROPPED:
            draft.drop(_gap(course, each))
        else:
            numbers.append(course.numbers[each.old])
            draft.revise(numbers[-1], each.kind, alignment.sent[each.new])
    numbers += course.numbers[old : alignment.retraced]
    if alignment.placeholders != course.placeholders:
        draft.unblank(alignment.placeholders)
    keys = course.history.keys[:length]
    history = replace(course.history, messages=draft.messages, keys=keys, versions=draft.versions)
    return Revised(history, numbers, inserted, draft.changed)


class _Draft:
    """The first `length` messages of a history and their versions, while they are being changed."""

    def __init__(self, history: History, length: int) -> None:
        self._history = history
        self.messages = list(history.messages[:length])
        self.versions = dict(history.versions)
        self.changed: list[int] = []
        self._next = length + 1
        if length < len(history.keys):  # a branch, which has the later versions from its own first message on
            kept = ((number, version) for number, version in history.versions.items() if number <= length)
            self.versions = {number: replace(one, since=min(one.since, self._next)) for number, one in kept}

    def revise(self, number: int, kind: Kind, sent: Message) -> None:
        first = self._history.as_first_sent(number)
        if kind in _REVISIONS:
            stamp = _stamp_of(sent)
            if kind is Kind.RESTAMPED:
                base = self.versions[number].stamp.partition(RUNNING)[0] if number in self.versions else ""
                stamp = base + RUNNING + stamp
            whole = self._last_whole(number) if kind is Kind.SHORTENED else None
            self._set(number, sent, Version(_REVISIONS[kind], first, stamp, whole))
        elif kind is Kind.RESPELT and number in self.versions:
            current = self.messages[number - 1]
            if not likeness.reads_the_same(sent, current) and likeness.reads_the_same(sent, first):
                self._set(number, first, None)

    def withhold(self, number: int, revision: Revision) -> None:
        first = self._history.as_first_sent(number)
        self._set(number, WITHHELD, Version(revision, first, revision.value, self._last_whole(number)))

    def drop(self, gap: range) -> None:
        """A short gap may be a person's doing, so its messages are withheld until it has grown."""
        for number in gap[:_MOST_DELETED]:
            version = self.versions.get(number)
            revision = version.revision if version else None
            if revision in (Revision.MOVED, Revision.DROPPED):
                continue
            if len(gap) > _MOST_DELETED:
                self._restore(number, Version(Revision.DROPPED, self._history.as_first_sent(number)))
            elif revision is not Revision.DELETED:
                self.withhold(number, Revision.DELETED)

    def unblank(self, placeholders: frozenset[str]) -> None:
        """Take back the shortenings that have turned out to be the first of a client's blanks."""
        for number, version in list(self.versions.items()):
            is_shortened = version.revision is Revision.SHORTENED
            if is_shortened and marks_of(version.first, self.messages[number - 1]) & placeholders:
                self._restore(number, None)

    def _last_whole(self, number: int) -> Message | None:
        version = self.versions.get(number)
        if version is None:
            return None
        is_whole = version.revision in (Revision.RESTAMPED, Revision.REWORDED)
        return self.messages[number - 1] if is_whole else version.whole

    def _restore(self, number: int, if_unchanged: Version | None) -> None:
        """Give a message its text back, without what its client had taken out of it before."""
        first, whole = self._history.as_first_sent(number), self._last_whole(number)
        if whole is None:
            self._set(number, first, if_unchanged)
        elif whole is not self.messages[number - 1]:
            self._set(number, whole, Version(Revision.REWORDED, first, _stamp_of(whole)))

    def _set(self, number: int, message: Message, version: Version | None) -> None:
        self.messages[number - 1] = message
        self.changed.append(number)
        if version:
            self.versions[number] = replace(version, since=self._next)
        else:
            del self.versions[number]


def _is_respelt(course: Course, sent: Sequence[Message]) -> bool:
    """Whether bytes are no guide, since most of the request's first replies are not in the course as they are spelt."""
    replies = [message.digest for message in sent[: 2 * LONG_STRETCH] if message.from_model][:-1]
    return 2 * len(set(replies).intersection(course.digests)) < len(set(replies))


def _stamp_of(message: Message) -> str:
    return likeness.exact_fingerprint(message).hex()[:12]


def _is_believed(difference: Difference, comparison: Comparison, retraced: int, goes_on: bool) -> bool:
    """`retraced` is how far the course is believed. With `goes_on` that is to its end, which the model has answered."""
    course, kind = comparison.course, difference.kind
    after = retraced - difference.old_end
    if kind is Kind.DROPPED:
        return _is_drop_believed(difference, comparison, retraced, goes_on)
    may_be_a_lookalike = kind is Kind.BLANKED and not goes_on  # the same script, with other results
    if may_be_a_lookalike and likeness.has_own_text(course.first(difference.old), comparison.sent[difference.new]):
        return False
    if kind is Kind.RESPELT or goes_on or after >= LONG_STRETCH:
        return True
    if kind is Kind.RESTAMPED:
        is_retry = difference.new > comparison.newest_reply and retraced == len(course.numbers)
        return is_retry or course.revision(course.numbers[difference.old]) is Revision.RESTAMPED
    if kind is Kind.BLANKED:
        return habits.is_blanked(comparison.sent[difference.new])
    return kind in (Kind.INSERTED, Kind.MOVED) and after > 0


def _is_drop_believed(difference: Difference, comparison: Comparison, retraced: int, goes_on: bool) -> bool:
    """Believing a drop opens the stored messages to the request, so it takes more than any other difference."""
    course = comparison.course
    gap, after = _gap(course, difference), retraced - difference.old_end
    reaches_tip = retraced == len(course.numbers)
    if any(course.revision(number) in (Revision.DELETED, Revision.DROPPED) for number in gap[:_MOST_DELETED]):
        return after >= (1 if reaches_tip else LONG_STRETCH // 2)
    if len(gap) <= _MOST_DELETED:
        shared = map(course.message, range(difference.old_end, retraced)[:LONG_STRETCH])
        return goes_on and after > 1 and sum(len(message.document) for message in shared) >= _LEAST_DISTINCT
    keeps_a_reply = any(message.from_model for message in comparison.sent[: difference.new])
    return after >= LONG_STRETCH and (goes_on or (reaches_tip and not keeps_a_reply))


def _gap(course: Course, dropped: Difference) -> range:
    """Return the numbers of the messages that are now missing there, with those that were missing before."""
    return range(course.number_before(dropped.old) + 1, course.numbers[dropped.old_end])


def _is_second_request(alignment: Alignment) -> bool:
    """Whether a request adds the first step to an opening, which the client has only touched up."""
    course, sent = alignment.course, alignment.sent
    if not alignment.reaches_tip or sum(message.from_model for message in sent) != 1:
        return False
    if not alignment.taken:
        return False
    return not any(
        each.kind in (Kind.SHORTENED, Kind.BLANKED)
        or (each.kind is Kind.REWORDED and likeness.has_other_instructions(course.first(each.old), sent[each.new]))
        for each in alignment.differences
    )


def _distance(alignment: Alignment) -> int:
    changed = [each for each in alignment.differences if each.kind in _REVISIONS][:LONG_STRETCH]
    return sum(likeness.distance(alignment.course.message(each.old), alignment.sent[each.new]) for each in changed)
