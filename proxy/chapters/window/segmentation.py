"""Where one chapter ends and the next begins, and what each is called."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, takewhile
from pathlib import PurePosixPath

from chapters.conversation import activity, habits
from chapters.conversation.message import Message
from chapters.conversation.weight import weigh
from chapters.window.context import Context
from chapters.window.view import Chapter

INLINE_TOKENS = 1000  # a chapter cites a longer result by its artifact
_TITLE_LENGTH = 64
_TELLING = 3  # tokens of a request that can be a title, unlike "go on"
_WORD = re.compile(r"[^\W\d]\w{4,30}")


def new_chapters(known: Sequence[Chapter], last: int, context: Context) -> tuple[Chapter, ...]:
    """The `known` chapters, and new ones for the messages from there to `last`."""
    chapters = list(known)
    for first, end in ranges(chapters[-1].last + 1 if chapters else 1, last, context):
        chapters.append(describe(chapters[-1] if chapters else None, first, end, context))
    return tuple(chapters)


def ranges(first: int, last: int, context: Context) -> list[tuple[int, int]]:
    """Split at the target size, and sooner where the user asks for something new or other files are taken up."""
    target = context.settings.chapter_tokens
    starts, size = [first], 0
    files: set[str] = set()
    for start, end in _pieces(context.messages, first, last):
        piece = context.messages[start - 1 : end]
        tokens = sum(_written_size(message, context) for message in piece)
        actions = [activity.action_of(call) for message in piece for call in activity.calls_of(message)]
        changing = {path for action in actions if action.changes for path in action.paths}
        turns = bool(habits.request_in(piece[0])) or bool(changing and files and changing.isdisjoint(files))
        if size and (size + tokens > target * 1.1 or (turns and size > target * 0.4)):
            starts.append(start)
            size, files = 0, set()
        size += tokens
        files |= changing
    if len(starts) > 1 and size < target * 0.15:
        starts.pop()
    return [(start, end - 1) for start, end in zip(starts, [*starts[1:], last + 1], strict=True) if start < end]


def describe(previous: Chapter | None, first: int, last: int, context: Context) -> Chapter:
    messages = context.messages[first - 1 : last]
    actions = [activity.action_of(call) for message in messages for call in activity.calls_of(message)]
    changed = _commonest(_changed(context.messages, first, last))
    read = _commonest(path for action in actions if action.reads for path in action.paths if path not in changed)
    commands = _commonest(one_line(action.command, 120) for action in actions if action.command)
    errors = _commonest(one_line(line, 160) for line in _failures(context.messages, first, last) if line)
    requests = list(filter(None, map(habits.request_in, messages)))
    title = _title(messages, first == 1, changed, read, commands) or f"Messages {first} to {last}"
    names = [PurePosixPath(_file_name(path)).stem for path in changed + read]
    common = _commonest(word.lower() for text in requests or [title] for word in _WORD.findall(text[:2000]))
    key = context.history.keys[context.history.settled_at(first, last) - 1]
    identity = f"{previous.id if previous else ''}:{key.hex()}"
    return Chapter(
        id=hashlib.sha256(identity.encode()).hexdigest()[:32],
        number=previous.number + 1 if previous else 1,
        first=first,
        last=last,
        conversation=context.history.conversation,
        tokens=sum(map(context.counter.message, messages)),
        title=one_line(title, _TITLE_LENGTH),
        topics=tuple(dict.fromkeys(filter(None, [*names[:5], *common])))[:8],
        changed=changed,
        read=read,
        commands=commands,
        errors=errors,
    )


def _changed(messages: Sequence[Message], first: int, last: int) -> Iterator[str]:
    """The files of each change that was not refused."""
    for _, call, result in activity.results(messages, first, last):
        action = activity.action_of(call)
        if action.changes and activity.was_applied(action, result) is not False:
            yield from action.paths


def _title(
    messages: Sequence[Message], is_first: bool, changed: Sequence[str], read: Sequence[str], commands: Sequence[str]
) -> str:
    """The request that set the work going, if it says enough. Otherwise what was done."""
    before_work = takewhile(lambda message: not activity.calls_of(message), messages)
    request = max(map(habits.request_in, islice(before_work, 5)), key=lambda words: min(len(words), 30), default="")
    if weigh(request) >= _TELLING or (request and is_first):
        return request
    commits = [line for message in messages if habits.is_output(message) for line in activity.commits_in(message.text)]
    if commits:
        return commits[-1].partition("] ")[2]
    for verb, subjects in (("Changed", map(_file_name, changed)), ("Read", map(_file_name, read)), ("Ran", commands)):
        listed = ", ".join(islice(subjects, 3))
        if listed:
            return f"{verb} {listed}"
    return request or next((message.text.strip() for message in messages if message.from_model), "")


def _file_name(path: str) -> str:
    return PurePosixPath(path.replace("\\", "/")).name


def _failures(messages: Sequence[Message], first: int, last: int) -> Iterator[str]:
    """The first line of each output that reports a failure."""
    actions = {number: activity.action_of(call) for number, call, _ in activity.results(messages, first, last)}
    for number, message in enumerate(messages[first - 1 : last], first):
        if habits.is_output(message):
            yield activity.failure_in(actions.get(number, activity.Action()), message)


def one_line(text: str, length: int) -> str:
    words = " ".join(text[: 4 * length].split())
    return words if len(words) <= length else words[: length - 1].rstrip() + "…"


def _pieces(messages: Sequence[Message], first: int, last: int) -> Iterator[tuple[int, int]]:
    """The ranges that a chapter boundary never splits: a step, with the request before it if there is one."""
    for number in range(first + 1, last + 2):
        before = messages[number - 2]
        asked = before.in_user_role and not habits.is_output(before)
        if number > last or not (asked or habits.is_output(messages[number - 1])):
            yield first, number - 1
            first = number


def _written_size(message: Message, context: Context) -> int:
    size = context.counter.message(message)
    return 50 if habits.is_output(message) and message.weight > INLINE_TOKENS else size


def _commonest(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(item for item, _ in Counter(items).most_common(20))
