"""The parts of files that the agent is likely to edit next.

An edit has to quote the text that it replaces, so what was lately read or written is carried over with the edits since
applied to it. That text is exact or absent: a file that may have changed in any other way is only named.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from chapters.conversation import habits
from chapters.conversation.shell import Writes
from chapters.window import quoting, tidy, wording
from chapters.window.carry.work import Use, Work, normal, touches

_LOOK_BACK = 300  # messages, in a usual room
_HALF_LIFE = 12
_LEAST_WORTH = 0.2
_AROUND = 8  # lines on each side of an edit
_WRITTEN = 0.6  # the worth of text that the model wrote, beside text that it asked to read
_LONGEST = 200_000  # characters
_MOST_STALE = 6
_JUST_READ = 12  # messages
_FRAME = 15  # tokens of a heading and a fence


@dataclass(eq=False)
class _Passage:
    """Text of a file as it now stands. Message `number` last touched it, and `edits` are where it was edited."""

    path: str
    text: str
    number: int
    is_whole: bool
    weight: float = 1.0
    edits: list[tuple[int, range]] = field(default_factory=list)  # each result's number, with the lines that it put in

    def edit(self, old: str, new: str, number: int) -> None:
        first = self.text.count("\n", 0, self.text.index(old))
        added = new.count("\n") - old.count("\n")
        self.edits = [(at, _moved(lines, added) if lines.start > first else lines) for at, lines in self.edits]
        self.edits.append((number, range(first, first + new.count("\n") + 1)))
        self.text, self.number = self.text.replace(old, new), number


@dataclass(frozen=True)
class _Piece:
    passage: _Passage
    lines: range
    worth: float


def files_in_hand(work: Work, shown: Collection[int], tokens: int, spare: int = 0) -> str:
    """The lines around recent edits and then recent reads, within `tokens`. The messages in `shown` are in view.

    A file that has only just been read is about to be edited, so it may draw on `spare` tokens as well.
    """
    since = work.newest - int(_LOOK_BACK * work.context.budget.roominess)
    recent = [use for use in work.uses if use.number >= since]
    passages, stale = _follow(recent)  # a call that may not be carried has changed its file all the same
    passages = [each for each in passages if work.may_carry(each.number)]
    notice = f"{wording.STALE} {', '.join(map(quoting.inline, stale[-_MOST_STALE:]))}" if stale else ""
    if work.counter.text(notice) > tokens:
        notice = ""
    tokens -= work.counter.text(notice)

    def is_in_view(passage: _Passage) -> bool:
        use = work.use_at[passage.number]
        source = use.number if use.action.reads else use.reply
        return not passage.edits and (source in shown or source >= work.newest)

    # A control token cannot be quoted exactly and safely at once.
    usable = (each for each in passages if not is_in_view(each) and quoting.inert(each.text) == each.text)
    turns = _turns_by_file(recent)
    pieces = (piece for each in usable for piece in _pieces(each, turns[normal(each.path)], work))
    chosen: dict[_Passage, set[int]] = {}
    for piece in sorted(pieces, key=lambda piece: -piece.worth):
        held, lines = chosen.get(piece.passage, set()), piece.passage.text.split("\n")
        size = work.counter.text("\n".join([piece.passage.path, *(lines[at] for at in piece.lines if at not in held)]))
        size += _FRAME
        is_fresh = work.newest - piece.passage.number <= _JUST_READ and piece.passage.weight != _WRITTEN
        if piece.worth >= _LEAST_WORTH and size <= tokens + spare * is_fresh:
            chosen[piece.passage] = held.union(piece.lines)
            tokens, spare = max(tokens - size, 0), spare - max(size - tokens, 0)
    in_order = sorted(chosen, key=lambda passage: passage.number)
    return "\n".join(filter(None, [*(text for each in in_order for text in _quoted(each, chosen[each])), notice]))


def _follow(uses: list[Use]) -> tuple[list[_Passage], list[str]]:
    """The passages that are known after these calls, and the files that were known and have changed unseen."""
    passages: list[_Passage] = []
    stale: dict[str, None] = {}
    for use in uses:
        before = passages
        if use.action.reads:
            passages = _after_read(passages, use)
        elif use.action.edits and use.applied:
            passages = _after_edits(passages, use)
        else:
            passages = [each for each in passages if not (use.writes.unknown or touches(use.writes, each.path))]
        kept = {normal(each.path) for each in passages}
        # A command that only may have changed a file is no reason to say that it did.
        lost = (each.path for each in before if normal(each.path) not in kept and touches(use.writes, each.path))
        removed = Writes(use.writes.removed)
        stale = {path: None for path in (*stale, *lost) if normal(path) not in kept and not touches(removed, path)}
    return passages, list(stale)


def _after_read(passages: list[_Passage], use: Use) -> list[_Passage]:
    result, path = use.result, use.action.paths[0]
    is_notice = use.failed or habits.says_unchanged(result) or habits.is_blanked(result)
    if is_notice or result.media or not 60 < len(result.text) < _LONGEST:
        return passages
    new = _Passage(path, tidy.unnumbered(result.text), use.number, is_whole=len(use.call.values or {}) == 1)
    return [*(each for each in passages if not _replaces(new, each)), new]


def _after_edits(passages: list[_Passage], use: Use) -> list[_Passage]:
    path = use.action.paths[0]
    others = [each for each in passages if not touches(use.writes, each.path)]
    own = [each for each in passages if normal(each.path) == normal(path)]
    for old, new in use.action.edits:
        holders = [each for each in own if use.action.can_place(old, each.text)]
        apart = [each for each in own if old and not _may_touch(old, each)]
        for passage in holders:
            passage.edit(old, new, use.number)
        own = [*apart, *(holders or [_Passage(path, new, use.number, not old, _WRITTEN)] * (len(new) > 60))]
    return others + own


def _turns_by_file(uses: list[Use]) -> Counter[str]:
    """How many times the agent has turned to editing each file. One that it keeps returning to is kept for longer."""
    edited = (normal(use.action.paths[0]) for use in uses if use.action.changes)
    return Counter(path for path, _ in groupby(edited))


def _pieces(passage: _Passage, turns: int, work: Work) -> Iterator[_Piece]:
    """The lines around each edit, and all of the passage. A piece is worth more the newer and smaller it is."""
    lines = passage.text.split("\n")

    def piece(span: range, number: int, weight: float) -> _Piece:
        size = work.counter.text("\n".join(lines[span.start : span.stop]))
        return _Piece(
            passage, span, weight * work.recency(number, _HALF_LIFE * max(1, turns)) / (size / 1000 + 0.1) ** 0.5
        )

    for number, edited in passage.edits:
        yield piece(range(max(0, edited.start - _AROUND), min(len(lines), edited.stop + _AROUND)), number, 1)
    yield piece(range(len(lines)), passage.number, passage.weight)


def _quoted(passage: _Passage, chosen: set[int]) -> Iterator[str]:
    lines = passage.text.split("\n")
    heading = wording.PASSAGE if passage.is_whole and len(chosen) == len(lines) else wording.PART_OF_FILE
    for _, run in groupby(enumerate(sorted(chosen)), lambda pair: pair[1] - pair[0]):
        text = quoting.fenced("\n".join(lines[at] for _, at in run))
        yield f"{heading.format(path=quoting.inline(passage.path), number=passage.number)}\n{text}"


def _moved(lines: range, by: int) -> range:
    return range(lines.start + by, lines.stop + by)


def _replaces(new: _Passage, old: _Passage) -> bool:
    """Whether a read shows again what an earlier passage did: all of the same file, or most of the same lines."""
    if normal(new.path) != normal(old.path):
        return False
    lines = {line for line in old.text.split("\n") if len(line.strip()) > 20}
    return (new.is_whole and old.is_whole) or 2 * len(lines.intersection(new.text.split("\n"))) >= len(lines)


def _may_touch(edited: str, passage: _Passage) -> bool:
    """Whether an edit of some text in its file may have changed a passage. Tools forgive spaces, and edits overlap."""
    squeezed = "".join(passage.text.split())
    lines = ["".join(line.split()) for line in edited.split("\n")]
    return passage.is_whole or "".join(lines) in squeezed or any(line in squeezed for line in lines if len(line) > 8)
