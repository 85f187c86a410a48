"""What a tool call did, read from the argument names that coding harnesses have in common."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chapters.codec import Json
from chapters.conversation import shell
from chapters.conversation.message import Message, ToolCall

_PATHS = ("file_path", "filePath", "path", "absolute_path", "notebook_path", "target_file", "filename", "file")
_WHOLE_TEXT = ("content", "file_text")
_NEW_TEXT = ("new_string", "newString", "newText", "new_text", "new_str", *_WHOLE_TEXT)
_COUNTS = frozenset(("line_count",))  # any other argument about lines means that only some are written
_OLD_TEXT = ("old_string", "oldString", "oldText", "old_text", "old_str")
_SEARCHES = ("pattern", "query", "regex")
_PATCHED = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)$", re.M)
_CHANGE_OF_FOLDER = re.compile(r"^cd (\S+) && ")
_UNREADABLE = re.compile(
    r"\A\W*(?:Error\b|ERROR\b|E[A-Z]{4,}:|tool_use_error)|No such file|does not exist|Permission denied|错误|失败"
)
_COMMIT = re.compile(r"^\[[^\]\n]{1,100} [0-9a-f]{7,40}\] .+", re.M)
_DIFFED = re.compile(r"^--- .+\n\+\+\+ (?:b/)?([^\t\n]+)", re.M)
_WRITING = re.compile(r"write|edit|creat|delet|remov|replac|patch|diff|insert|append|move|renam", re.I)
_READING = re.compile(r"(?<![a-z])read|Read|^view")  # such a tool may be given a plan or a reason as well
_PARTIAL = re.compile(r"insert|append|patch|diff", re.I)
_LISTING = re.compile(r"list|glob|^ls$", re.I)
_SUCCESS_FLAG = re.compile(r"""["']?\b(?:success|ok|applied)["']? ?[:=] ?(true|false)""", re.I)
_APPLIED = re.compile(
    r"\bsuccess|has been (?:updated|edited|created)|\A\W*(?:ok|done|wrote|written|edited|updated|created|applied)\b"
    r"|成功",
    re.I,
)
_REFUSED = re.compile(
    r"\A\W*(?:\w*error|fail|could not|cannot|can't|unable|no (?:match|replacement|change)|found \d+ )"
    r"|\b(?:not (?:been )?(?:found|applied|read|success\w*)|unsuccessful\w*|rejected|denied)\b|失败|错误",
    re.I,
)
_ERROR = re.compile(
    r"\b(?:ERROR|FATAL|FAIL(?:ED)?|PANIC|CRITICAL)\b(?![.(\"'`,;)]| ?=)|(?:Error|Exception)(?:: |$|\) )"
    r"|(?:error|fatal|panic)(?::|\[| TS\d)|command not found|No such file or directory|Permission denied"
    r"|Segmentation fault|<tool_use_error>|错误[:：]|失败"
)
_ERROR_HINTS = (
    *("rror", "xception", "ERROR", "FA", "PANIC", "CRIT", "fatal", "panic"),
    *("not found", "No such", "denied", "n fault", "错误", "失败"),
)
_BLOCK = 1 << 16


@dataclass(frozen=True)
class Action:
    """What one tool call did. `edits` pairs the old text with the new; a whole new file has no old text."""

    paths: tuple[str, ...] = ()
    edits: tuple[tuple[str, str], ...] = ()
    changes: bool = False
    command: str = ""
    folder: str = ""  # where the command began by going
    everywhere: bool = False  # each edit replaces every occurrence

    @property
    def reads(self) -> bool:
        return bool(self.paths) and not self.changes

    def can_place(self, old: str, text: str) -> bool:
        """Whether it is beyond doubt where in a text one of its edits replaces `old`."""
        return bool(old) and (old in text if self.everywhere else text.count(old) == 1)


def calls_of(message: Message) -> Sequence[ToolCall]:
    """The calls that a reply makes, in the API's own way or as text."""
    return message.calls or (message.voice.calls if message.voice else ())


def action_of(call: ToolCall) -> Action:
    values = call.values or {}
    texts = "\n".join(value for value in values.values() if isinstance(value, str))
    patched = _PATCHED.findall(texts)
    if patched:
        return Action(tuple(patched), changes=True)
    path = first_string(values, _PATHS)
    if path:
        return _file_action(call.name, path, values)
    command, several = values.get("command", values.get("cmd")), values.get("commands")
    if isinstance(several, list):
        command = "\n".join(map(str, several))
    if isinstance(command, list) and command:
        command = command[-1] if len(command) == 3 and command[1] in ("-c", "-lc") else " ".join(map(str, command))
    if isinstance(command, str) and command:
        going = _CHANGE_OF_FOLDER.match(command)
        return Action(command=command[going.end() :], folder=going[1]) if going else Action(command=command)
    diffed = _DIFFED.findall(texts)
    return Action(tuple(diffed), changes=bool(diffed))


def _file_action(tool: str, path: str, values: Json) -> Action:
    listed = values.get("edits")
    parts = [part for part in (listed if isinstance(listed, list) else [values]) if isinstance(part, dict)]
    pairs = [(first_string(part, _OLD_TEXT), first_string(part, _NEW_TEXT)) for part in parts]
    edits = tuple((old, new) for old, new in pairs if old or new)
    verbs = f"{tool} {values.get('command', '')} {values.get('mode', '')}"
    replaces = all(old for old, _ in edits)
    writes_whole = len(parts) == 1 and first_string(values, _WHOLE_TEXT) and not _PARTIAL.search(verbs)
    if edits and (replaces or (writes_whole and not any("line" in name.lower() for name in values.keys() - _COUNTS))):
        everywhere = any(part.get("replace_all") or part.get("replaceAll") for part in parts)
        return Action((path,), edits, changes=True, everywhere=everywhere)
    # A diff, an insertion or a tool that is not known: the file has changed, and the call does not say into what.
    has_text = any(isinstance(value, str) and "\n" in value for value in values.values())
    if (
        edits
        or (has_text and not _READING.search(tool))
        or listed
        or _WRITING.search(str(values.get("command") or tool))
    ):
        return Action((path,), changes=True)
    return Action() if first_string(values, _SEARCHES) or _LISTING.search(tool) else Action((path,))


def was_applied(action: Action, result: Message) -> bool | None:
    """Whether a change to a file was made. None when its result says neither."""
    opening = result.text[:300].strip()
    for path in action.paths:
        opening = opening.replace(path, "")
    is_error = is_flagged_as_error(result)
    flag = _SUCCESS_FLAG.search(opening)
    if is_error or flag:
        return not is_error and bool(flag and flag[1].lower() == "true")
    first_line = opening.partition("\n")[0]
    refused, applied = _REFUSED.search(first_line), _APPLIED.search(first_line)
    if refused and applied:
        return None
    return bool(applied) if refused or applied else None


def is_flagged_as_error(result: Message) -> bool:
    """Whether a result has the flag with which the Messages API marks a call that failed."""
    blocks = result.rest.get("content")
    return isinstance(blocks, list) and any(isinstance(one, dict) and one.get("is_error") for one in blocks)


def newest_reply(messages: Sequence[Message]) -> int:
    """Return the number of the model's newest message, or 0 if the model has said nothing yet."""
    return next((n for n in range(len(messages), 0, -1) if messages[n - 1].from_model), 0)


def results(messages: Sequence[Message], first: int, last: int) -> Iterator[tuple[int, ToolCall, Message]]:
    """Each tool result from message `first` to `last`, with its number and the call that it answers.

    The result of a call that was written as text comes without the harness's label and status around it.
    """
    calls: list[ToolCall] = []
    for number, message in enumerate(messages[first - 1 : last], first):
        if message.from_model:
            calls = list(message.calls)
        elif message.voice and message.voice.answers:
            for answer in message.voice.answers:
                yield number, answer.call, message.but(text=message.text[answer.start : answer.end])
        elif message.role == "tool":
            call = next((one for one in calls if one.id == message.call_id), None)
            if call:
                calls.remove(call)  # calls that share an id, or have none, are answered in order
                yield number, call, message


def failure_in(action: Action, result: Message) -> str:
    """The line of a result that says that its call failed, if any. Source code that was only read has none."""
    text = result.text
    if action.changes:
        return text.strip().partition("\n")[0] if was_applied(action, result) is False else ""
    if action.reads or (action.command and not shell.programs_of(action.command)):
        is_error = len(text) < 400 and _UNREADABLE.search(text.strip().partition("\n")[0])
        return text.strip().partition("\n")[0] if is_error else ""
    return next((line for _, line in error_lines(text)), "")


def commits_in(output: str) -> list[str]:
    """The lines in which git reports a commit."""
    return _COMMIT.findall(output[-20_000:])


def error_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that report a failure, with their numbers."""
    for first, block in blocks(text):
        if any(hint in block for hint in _ERROR_HINTS):  # far quicker than the pattern, and most blocks have none
            for number, line in enumerate(block.split("\n"), first):
                if _ERROR.search(line, 0, 300):
                    yield number, line.strip()


def blocks(text: str) -> Iterator[tuple[int, str]]:
    """Runs of whole lines, each with its first line's number. Working on these lets other threads run between."""
    start, number = 0, 1
    while start <= len(text):
        end = text.find("\n", start + _BLOCK)
        block = text[start:] if end < 0 else text[start:end]
        yield number, block
        start, number = start + len(block) + 1, number + block.count("\n") + 1


def first_string(values: Json, names: Sequence[str]) -> str:
    """Return the first of the named values that is a string with something in it."""
    for name in names:
        value = values.get(name)
        if isinstance(value, str) and value:
            return value
    return ""
