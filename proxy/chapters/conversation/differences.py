"""The differences between a stored history and a request, each named for what the client must have done."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

from chapters.conversation import habits, likeness
from chapters.conversation.diff import Run, shared_runs
from chapters.conversation.identity import History, Revision
from chapters.conversation.message import Message

HEAD = 12  # messages at the start, where clients keep their clocks and begin their blanking
_PINNED = 4  # messages at the start that a client may keep when it drops the oldest
_RECENT = 4  # messages at the end, which clients decorate for as long as they are the newest
_LONGEST_MARKER = 110  # characters that stand for dropped messages; anything longer may be a summary of them
_LEAST_BLANKED = 200  # characters in the user's role, unless they are known to be output
_OUTPUT = "\0output"  # stands for any placeholder of a tool's output or of a call's arguments


class Kind(Enum):
    RESPELT = auto()  # reads the same
    BLANKED = auto()  # a placeholder stands for it
    RESTAMPED = auto()
    REWORDED = auto()
    SHORTENED = auto()
    MOVED = auto()  # no longer sent in this place
    DROPPED = auto()  # no longer sent, since it is old
    INSERTED = auto()
    EDITED = auto()  # none of these, so that the histories part here


@dataclass(frozen=True)
class Difference:
    """A difference at index `old` of a course and `new` of a request. `count` messages are dropped there."""

    kind: Kind
    old: int
    new: int
    count: int = 1

    @property
    def old_end(self) -> int:
        return self.old + self.count * (self.kind is not Kind.INSERTED)

    @property
    def new_end(self) -> int:
        return self.new + (self.kind not in (Kind.MOVED, Kind.DROPPED))


@dataclass(frozen=True)
class Course:
    """A stored history as its client was last seen to send it: the `numbers` of those messages, and their `digests`.

    `placeholders` are those with which the client is known to blank old messages.
    """

    history: History
    numbers: Sequence[int]
    digests: Sequence[bytes]
    placeholders: frozenset[str] = frozenset()

    def message(self, at: int) -> Message:
        return self.history.messages[self.numbers[at] - 1]

    def first(self, at: int) -> Message:
        return self.history.as_first_sent(self.numbers[at])

    def number_before(self, at: int) -> int:
        return self.numbers[at - 1] if at else 0

    def revision(self, number: int) -> Revision | None:
        version = self.history.versions.get(number)
        return version.revision if version else None


class Comparison:
    """A request against one course. `differences` ends with the first that is EDITED, if there is one."""

    def __init__(self, course: Course, sent: Sequence[Message], digests: Sequence[bytes]) -> None:
        self.course = course
        self.sent = sent
        self._digests = digests
        self.placeholders = course.placeholders
        self.differences = self._with_blanks_named(list(self._all()))

    @cached_property
    def newest_reply(self) -> int:
        """The index of the model's last message in the request, or -1."""
        return next((at for at in reversed(range(len(self.sent))) if self.sent[at].from_model), -1)

    def _all(self) -> Iterator[Difference]:
        runs = shared_runs(self.course.digests, self._digests, lambda at: self.sent[at].from_model)
        old = new = 0
        for run in (*runs, Run(len(self.course.numbers), len(self.sent), 0)):
            for difference in self._in_gap(old, run.old, new, run.new):
                yield difference
                if difference.kind is Kind.EDITED:
                    return
            old, new = run.old + run.length, run.new + run.length

    def _in_gap(self, old: int, old_end: int, new: int, new_end: int) -> Iterator[Difference]:
        """Pair the messages between two runs. What the request has after the course's end is new, and no difference."""
        while old < old_end or (new < new_end and old < len(self.course.numbers)):
            difference = self._next(range(old, old_end), range(new, new_end))
            yield difference
            old, new = difference.old_end, difference.new_end

    def _next(self, olds: range, news: range) -> Difference:
        old, new = olds.start, news.start
        paired = self._pair(old, new) if olds and news else Kind.EDITED
        # Any short message looks like a long one shortened, so that reading comes last unless the lengths agree.
        if paired not in (Kind.EDITED, Kind.SHORTENED) or (paired is Kind.SHORTENED and len(olds) == len(news)):
            return Difference(paired, old, new)
        if olds and self._has_moved(olds, news):
            return Difference(Kind.MOVED, old, new)
        count = self._count_dropped(olds, news)
        if count:
            return Difference(Kind.DROPPED, old, new, count)
        if news and self._is_inserted(olds, news):
            return Difference(Kind.INSERTED, old, new)
        return Difference(paired, old, new)

    def _pair(self, old: int, new: int) -> Kind:
        """Say how a message of the request is a version of a stored one. SHORTENED is yet to be confirmed."""
        course, sent = self.course, self.sent[new]
        if course.digests[old] == self._digests[new]:
            return Kind.RESPELT
        first, number = course.first(old), course.numbers[old]
        if not likeness.has_same_place(first, sent):
            return Kind.EDITED
        if likeness.reads_the_same(sent, course.message(old)) or likeness.reads_the_same(sent, first):
            return Kind.RESPELT
        if habits.is_blanked(sent):
            return Kind.BLANKED
        means_the_same = likeness.means_the_same(first, sent)
        if new > self.newest_reply:  # the model has not answered this version, so it is a new question
            is_retry = means_the_same and likeness.is_restamped(course.message(old), sent)
            return Kind.RESTAMPED if is_retry else Kind.EDITED

        revision, last = course.revision(number), course.message(old)
        is_newest = old >= len(course.numbers) - _RECENT and not first.from_model
        is_recent = is_newest or old == self._latest_from_user
        may_run = means_the_same or is_recent or number <= HEAD or revision is Revision.RESTAMPED
        if may_run and likeness.is_restamped(last, sent):
            return Kind.RESTAMPED
        if means_the_same or (number <= HEAD and likeness.is_extended(first, sent)):
            return Kind.REWORDED
        has_varied = revision is not None and (is_recent or number <= HEAD)
        if (is_recent or has_varied) and likeness.is_trimmed_or_padded(last, sent):
            return Kind.REWORDED
        if (is_newest or has_varied) and likeness.has_other_lines(last, sent):
            return Kind.REWORDED
        if is_newest and not sent.document.strip():  # it was all decoration
            return Kind.REWORDED
        if likeness.is_shortened(first, sent) or likeness.placeholder_in(first, sent):
            return Kind.SHORTENED
        return Kind.EDITED

    @cached_property
    def _latest_from_user(self) -> int:
        backwards = reversed(range(len(self.course.numbers)))
        return next((at for at in backwards if self.course.message(at).in_user_role), -1)

    def _has_moved(self, olds: range, news: range) -> bool:
        """Whether the first of `olds` is a note that the client keeps near the end, or sends only once."""
        message = self.course.message(olds.start)
        if message.calls or message.role == "tool" or news.start > self.newest_reply:
            return False
        next_fits = len(olds) > 1 and bool(news) and self._pair(olds[1], news[0]) not in (Kind.EDITED, Kind.SHORTENED)
        is_replaced = bool(news) and self.sent[news[0]].role == message.role
        if not next_fits and (is_replaced or len(olds) > 1):
            return habits.is_reminder(message) and not is_replaced
        if habits.is_reminder(message) or self.course.digests[olds.start] in self._digests[news.start :]:
            return True
        has_successor = any(later.role == message.role for later in self.sent[-_RECENT:])
        return olds.start >= len(self.course.numbers) - _RECENT and not message.from_model and has_successor

    def _count_dropped(self, olds: range, news: range) -> int:
        """Count the oldest messages that a client's own window has left out, which is all but a pinned opening."""
        kept = self.sent[: news.start]
        if len(kept) > _PINNED or sum(message.from_model for message in kept) > 1:
            return 0
        if news and any(call.id for call in self.sent[news[0]].calls):  # known by its calls, however it is spelt now
            places = (likeness.has_same_place(self.course.first(at), self.sent[news[0]]) for at in olds)
            return next((count for count, is_same in enumerate(places) if is_same), 0)
        if len(olds) <= len(news) or olds.stop == len(self.course.numbers):
            return 0
        surplus = len(olds) - len(news)
        # A request's first message is no output that was cut short, however much shorter than one it is.
        unlike = (Kind.EDITED,) if kept else (Kind.EDITED, Kind.SHORTENED)
        if not news or self._pair(olds[surplus], news[0]) not in unlike:
            return surplus
        marker = self.sent[news[0]]
        is_marker = len(marker.text) <= _LONGEST_MARKER and (bool(kept) or marker.role == "system")
        return surplus + 1 if is_marker and not marker.calls and marker.role != "tool" else 0

    def _is_inserted(self, olds: range, news: range) -> bool:
        message = self.sent[news.start]
        if message.calls or message.role == "tool":
            return False
        if not olds:
            return True
        if len(news) > 1 and self._pair(olds[0], news[1]) not in (Kind.EDITED, Kind.SHORTENED):
            return True
        return message.role == "system" and len(news) > len(olds) and olds.stop < len(self.course.numbers)

    def _with_blanks_named(self, differences: list[Difference]) -> list[Difference]:
        """Settle each shortening. One that is repeated is a client's blanking; a person does it to one message."""
        course = self.course
        shortened = [each for each in differences if each.kind is Kind.SHORTENED]
        if not shortened:
            return differences
        pairs = {each: (course.first(each.old), self.sent[each.new]) for each in shortened}
        earlier = [
            (version.first, course.history.messages[number - 1])
            for number, version in course.history.versions.items()
            if version.revision is Revision.SHORTENED
        ]
        uses = Counter(mark for pair in (*pairs.values(), *earlier) if _is_cut(*pair) for mark in marks_of(*pair))
        self.placeholders |= {mark for mark, count in uses.items() if count >= (2 if mark == _OUTPUT else 3)}
        if _OUTPUT in self.placeholders:  # so that a short result is known for blanked by the words of a long one
            self.placeholders |= {mark for pair in pairs.values() if _is_output(*pair) for mark in marks_of(*pair)}

        settled = []
        for each in differences:
            kind = self._settled(each, *pairs[each], uses) if each in pairs else each.kind
            settled.append(replace(each, kind=kind))
            if kind is Kind.EDITED:
                break
        return settled

    def _settled(self, difference: Difference, first: Message, sent: Message, uses: Counter[str]) -> Kind:
        marks = marks_of(first, sent)
        if marks & self.placeholders:
            return Kind.BLANKED
        if not _is_cut(first, sent):  # a placeholder may be longer than a short result
            return Kind.SHORTENED if habits.is_output(first) else Kind.EDITED
        is_early = difference.new > 0 and self.course.numbers[difference.old] <= HEAD
        keeps_its_text = first.text.strip() in sent.text and not first.calls
        is_habit = _is_output(first, sent) or keeps_its_text or any(uses[m] > 1 for m in marks)
        return Kind.SHORTENED if is_habit or (is_early and not first.from_model) else Kind.EDITED


def marks_of(first: Message, sent: Message) -> set[str]:
    """Return the signs by which a shortening is known to be of the same kind as another."""
    marks = {likeness.placeholder_in(first, sent), _OUTPUT if _is_output(first, sent) else ""}
    return marks - {""}


def _is_cut(first: Message, sent: Message) -> bool:
    is_long = len(first.text) >= _LEAST_BLANKED or bool(first.media or first.calls) or habits.is_output(first)
    return is_long and likeness.is_shortened(first, sent)


def _is_output(first: Message, sent: Message) -> bool:
    """Whether what was cut is a tool's output or a call's arguments, which people do not edit."""
    return (habits.is_output(first) or bool(first.calls)) and likeness.is_shortened(first, sent)
