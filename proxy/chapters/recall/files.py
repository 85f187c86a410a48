"""A file's path as a reference. Its text comes from the conversation, since the proxy cannot see the harness's disk."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from chapters.conversation import activity, habits, shell
from chapters.conversation.activity import Action
from chapters.conversation.message import Message, ToolCall
from chapters.errors import ChaptersError
from chapters.recall.references import Past, Target
from chapters.window import tidy, wording
from chapters.window.carry.work import normal, touches
from chapters.window.outline import first_line_number

_PRINTS = re.compile(r"""(?:cat(?: -n)?|nl -ba|sed -n ['"]?(\d{1,9}),\d+p['"]?) ['"]?([^\s|;&<>*'"]+)['"]?""")
_MOST_NAMED = 5


@dataclass(frozen=True)
class _Copy:
    """Text of a file from line `first` on, as it stood at message `number`. It `is_part` unless known to be whole."""

    path: str
    text: str
    number: int
    first: int = 1
    is_part: bool = False

    def has_line(self, line: int) -> bool:
        return self.first <= line <= self.first + self.text.count("\n")


def find(past: Past, path: str, line: int | None = None) -> Target | None:
    """Return the latest known text of a file, with `line` in it if any has. Its warning says how far to trust it."""
    messages, wanted = past.history.messages, normal(path.strip().strip("`\"'").removeprefix("file://"))
    copies = list(_copies(messages, wanted))
    if not copies:
        return None
    copies = _of_one_file(copies, wanted)
    copy = next((each for each in reversed(copies) if line and each.has_line(line)), copies[-1])
    others = [f"m{each.number}" for each in copies if copy.is_part and each is not copy]
    copy, changed, doubtful = _brought_up_to_date(copy, messages)
    heading = wording.PART_OF_FILE if copy.is_part else wording.PASSAGE
    notes = [heading.format(path=copy.path, number=copy.number)]
    if changed or doubtful:
        warning = wording.CHANGED_SINCE if changed else wording.MAY_HAVE_CHANGED
        notes.insert(0, warning.format(where=f"m{changed or doubtful}"))
    if others:
        notes.insert(0, wording.OTHER_READS.format(where=", ".join(others[-_MOST_NAMED:])))
    return Target(copy.path, file=copy.text, warning="\n".join(notes), first_line=copy.first)


def _of_one_file(copies: list[_Copy], wanted: str) -> list[_Copy]:
    """Return the copies of the file that `wanted` means, where files in several folders have its name."""
    paths = sorted({normal(copy.path) for copy in copies}, key=lambda path: (-len(path), path))
    if all(_is_same(path, paths[0]) for path in paths):
        return copies
    if wanted not in paths:
        raise ChaptersError(wording.WHICH_FILE.format(paths=", ".join(paths[:_MOST_NAMED])))
    return [copy for copy in copies if normal(copy.path) == wanted]


def _is_same(one: str, other: str) -> bool:
    """Whether two paths can be one file's. A relative one starts from a folder that is not known."""
    shorter, longer = sorted((normal(one), normal(other)), key=len)
    return shorter == longer or longer.endswith(f"/{shorter}")


def _copies(messages: Sequence[Message], wanted: str) -> Iterator[_Copy]:
    for number, call, result in activity.results(messages, 1, len(messages)):
        action = activity.action_of(call)
        printed = _PRINTS.fullmatch(action.command.strip())
        path = printed[2] if printed else action.paths[0] if action.paths else ""
        if not (path and _is_same(path, wanted)):
            continue
        if not action.changes:
            yield from _read(path, number, call, result, int(printed[1] or 0) if printed else 0)
        elif len(action.edits) == 1 and not action.edits[0][0] and activity.was_applied(action, result):
            yield _Copy(path, action.edits[0][1], number)


def _read(path: str, number: int, call: ToolCall, result: Message, start: int) -> Iterator[_Copy]:
    """Yield what a read showed, if it showed the file. `start` is the first line that a command asked for."""
    is_error = activity.failure_in(Action((path,)), result)
    if is_error or result.media or habits.says_unchanged(result) or habits.is_blanked(result):
        return
    values = call.valid_values
    offset = values.get("offset")
    text = tidy.unnumbered(result.text)
    numbered = first_line_number(result.text) if text != result.text else 0
    first = numbered or start or (offset if isinstance(offset, int) and offset > 0 else 1)
    is_ranged = "command" not in values and any(isinstance(value, int | list) for value in values.values())
    yield _Copy(path, text, number, first, is_part=first > 1 or bool(start) or is_ranged)


def _brought_up_to_date(copy: _Copy, messages: Sequence[Message]) -> tuple[_Copy, int, int]:
    """Apply the later edits while they can be followed exactly.

    Also returns the message where the file changed in another way, and the first where it may have. 0 is none.
    """
    doubtful = 0
    start = activity.newest_reply(messages[: copy.number])
    for number, call, result in activity.results(messages, start, len(messages)):
        action = activity.action_of(call)
        applied = action.changes and activity.was_applied(action, result)
        writes = shell.writes_of(action.command) if action.command else shell.Writes(action.paths)
        if number <= copy.number or (applied is False and not action.command):
            continue
        if touches(writes, copy.path):
            text = _edited(copy.text, action) if applied else None
            if text is None:
                return copy, number, doubtful
            copy = replace(copy, text=text, number=number)
        elif writes.unknown:
            doubtful = doubtful or number
    return copy, 0, doubtful


def _edited(text: str, action: Action) -> str | None:
    """Return a text after an action's edits, or None unless each has one exact place in it."""
    for old, new in action.edits:
        if not action.can_place(old, text):
            return None
        text = text.replace(old, new)
    return text if action.edits else None
