"""What a stored view must give up when the client has changed messages that it was decided from.

An entry that shows a message whole needs nothing, since it is read from the request. Whatever the proxy derived from
the other version goes: the view is cut back to before it, or continued again if it lies behind the TOC. A clock that
keeps running would cost that on every request, so its new reading is told in a note.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import takewhile

from chapters.conversation import habits, likeness
from chapters.conversation.differences import HEAD
from chapters.conversation.identity import RUNNING, History, Revision
from chapters.conversation.message import Message
from chapters.window import toc, wording
from chapters.window.context import Context
from chapters.window.segmentation import describe, one_line
from chapters.window.view import Chapter, Entry, Form, View

_CITED = re.compile(r"(?<![-\w])m(\d{1,9})\b(?!-m)")
_QUOTED_START = 40  # characters by which a line is known again, where it may have been cut
_LEAST_QUOTED = 8
_WITHHELD = Revision.MOVED, Revision.DELETED


@dataclass(frozen=True)
class Refreshed:
    """A view that is fit to go on from, once it has been continued if `is_outdated`, and has got the `note`."""

    view: View
    is_outdated: bool = False
    note: str = ""


def stamps_for(view: View, history: History) -> dict[int, str]:
    """Return the stamp of each changed message on which the view may depend."""
    if not history.versions:
        return {}
    table = _table(view)
    numbers = {*range(1, min(HEAD, view.length) + 1), *range(table.number + 1 if table else 1, view.length + 1)}
    numbers.update(entry.number for entry in view.entries if entry is not table)
    numbers.update(_cited(table.shown.text) if table and table.shown else ())
    stamps = ((number, history.versions[number].stamp) for number in numbers & history.versions.keys())
    return {number: stamp for number, stamp in stamps if stamp}


def refreshed(view: View, history: History) -> Refreshed:
    before, now = view.stamps, stamps_for(view, history)
    if before == now:
        return Refreshed(view)
    changed = sorted({number for number, _ in before.items() ^ now.items()})
    clocks = [number for number in changed if _keeps_running(before.get(number, ""), now.get(number, ""))]
    table, fresh, is_outdated = _table(view), view, False
    for number in (number for number in changed if number not in clocks):
        if table and number <= table.number:
            is_outdated = is_outdated or _is_shown(number, view, table, history, before)
        else:
            # The status in a TOC may quote the newest step, which stays in view.
            is_outdated = is_outdated or bool(table and _repeats_lost([table.message(()).text], number, history))
            comes_or_goes = before.get(number) in _WITHHELD or history.messages[number - 1].omitted
            fresh = _cut_back(fresh, number, comes_or_goes or _is_echoed(number, fresh, history))
    if any(entry.note for entry in view.entries[len(fresh.entries) :]):  # which may have had the latest readings
        clocks = sorted(number for number, stamp in now.items() if RUNNING in stamp)
    readings = (_reading(number, history) for number in clocks if _is_quoted(number, fresh))
    return Refreshed(fresh, is_outdated, "\n".join(readings))


def relabelled(chapters: Sequence[Chapter], context: Context) -> Sequence[Chapter]:
    """Return the chapters, with new labels for those that were named after words which the client has taken back."""
    history, fresh = context.history, list(chapters)
    for at, chapter in enumerate(chapters if history.versions else ()):
        changed = history.versions.keys() & range(chapter.first, chapter.last + 1)
        if any(_bears_on(chapter, number, history) for number in changed):
            again = describe(chapters[at - 1] if at else None, chapter.first, chapter.last, context)
            fresh[at] = replace(again, id=chapter.id, conversation=chapter.conversation, inline=chapter.inline)
    return tuple(fresh)


def _bears_on(chapter: Chapter, number: int, history: History) -> bool:
    version = history.versions[number]
    if number <= HEAD or (version.revision is Revision.SHORTENED and habits.is_output(version.first)):
        return bool(version.stamp)
    title, texts = chapter.title.removesuffix("…"), (version.first.text, history.messages[number - 1].text)
    was_in_it, is_in_it = (title in one_line(text, 2000) for text in texts)
    return was_in_it and not is_in_it


def _keeps_running(before: str, now: str) -> bool:
    """Whether two stamps are of the same clock. One that changes for the first time may be a person's correction."""
    return RUNNING in before and RUNNING in now and before.partition(RUNNING)[0] == now.partition(RUNNING)[0]


def _table(view: View) -> Entry | None:
    return view.entries[0] if view.entries and view.entries[0].form is Form.TOC else None


@lru_cache(maxsize=32)
def _cited(text: str) -> frozenset[int]:
    return frozenset(map(int, _CITED.findall(text)))


def _entries_of(view: View, number: int) -> list[Entry]:
    return [entry for entry in view.entries if entry.number == number and entry.form.is_the_message]


def _is_quoted(number: int, view: View) -> bool:
    """Whether the view has at most the proxy's copy of a message, and not the message as the request has it."""
    own = _entries_of(view, number)
    return any(entry.shown for entry in own) if own else number <= view.length


def _reading(number: int, history: History) -> str:
    lines = likeness.added_text(history.as_first_sent(number), history.messages[number - 1])
    return wording.NEW_READING.format(number=number, reading=" ".join(lines.split()))


def _is_shown(number: int, view: View, table: Entry, history: History, before: Mapping[int, str]) -> bool:
    """Whether the view has, or ought to have, something of a message that lies behind its TOC."""
    message, text = history.messages[number - 1], table.message(()).text
    if before.get(number) in _WITHHELD:  # nothing of it is shown, and nothing is owed to a client that dropped it
        return False
    if _entries_of(view, number) or number in _cited(text):
        return True
    is_in_opening = not any(earlier.from_model for earlier in history.messages[:number])
    if is_in_opening and not message.omitted:
        return toc.is_outdated(view, history.messages)
    leaning = (entry.message(history.messages).text for entry in view.entries if _leans(entry))
    return _repeats_lost([text, *leaning], number, history)


def _is_echoed(number: int, view: View, history: History) -> bool:
    """Whether a message's note, or the recalls of the reply to it, repeat words that the client has taken out of it."""
    recalls = (entry for entry in view.entries if entry.number == number + 1 and entry.form is Form.HIDDEN)
    echoes = [*(entry.note for entry in _entries_of(view, number)), *(entry.message(()).text for entry in recalls)]
    return _repeats_lost(echoes, number, history)


def _repeats_lost(texts: Iterable[str], number: int, history: History) -> bool:
    """Whether any of the texts has words that message `number` had at first, and has no longer."""
    quoted = " ".join(word for text in texts for word in text.split())
    lost = _lost_starts(history.as_first_sent(number), history.messages[number - 1]) if quoted else ()
    return any(start in quoted for start in lost)


def _lost_starts(first: Message, now: Message) -> Iterator[str]:
    """Yield the start of each line, argument and image's handle that only the first version has."""
    arguments = [value for call in first.calls for value in call.valid_values.values() if isinstance(value, str)]
    kept = now.document
    handles = [media.handle() for media in first.media]
    for line in "\n".join([first.text, first.reasoning, *arguments, *handles]).split("\n"):
        start = " ".join(line.split())[:_QUOTED_START]
        if len(start) >= _LEAST_QUOTED and line not in kept:
            yield start


def _leans(entry: Entry) -> bool:
    """Whether an entry may quote an earlier message, or refer to one."""
    return bool(entry.note) or entry.form in (Form.HIDDEN, Form.POINTER)


def _cut_back(view: View, number: int, in_any_form: bool) -> View:
    """Return the view up to the first entry that depends on how message `number` read, or that shows it at all."""

    def holds(entry: Entry) -> bool:
        if entry.number < number:
            return True
        if in_any_form or (entry.number == number and entry.shown):
            return False
        # The reply that follows at once keeps its recalls: it was given when the message read the other way.
        return entry.number <= number + 1 or not _leans(entry)

    kept = tuple(takewhile(holds, view.entries))
    if len(kept) == len(view.entries):
        return view
    length = min(view.entries[len(kept)].number, number if in_any_form else view.length) - 1
    kept = tuple(entry for entry in kept if entry.number <= length)
    gauge = replace(view.gauge, entries=min(view.gauge.entries, len(kept)))
    return replace(view, entries=kept, length=length, gauge=gauge)
