"""What a tool call did, read from the argument names that coding harnesses have in common."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chapters.codec import Json
from chapters.conversation.message import Message, ToolCall

_PATHS = ("file_path", "filePath", "path", "absolute_path", "notebook_path", "filename", "file")
_NEW_TEXT = ("new_string", "newString", "newText", "new_str", "content", "file_text")
_OLD_TEXT = ("old_string", "oldString", "oldText", "old_str")
_SEARCHES = ("pattern", "query", "regex")
_PATCHED = re.compile(r"^\*\*\* (?:Update|Add|Delete) File: (.+)$", re.M)
_CHANGE_OF_FOLDER = re.compile(r"^cd \S+ && ")
_PLANNING = re.compile(r"todo|plan", re.I)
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
    everywhere: bool = False  # each edit replaces every occurrence

    @property
    def reads(self) -> bool:
        return bool(self.paths) and not self.changes


def action_of(call: ToolCall) -> Action:
    values = call.values or {}
    patched = _PATCHED.findall("\n".join(value for value in values.values() if isinstance(value, str)))
    if patched:
        return Action(tuple(patched), changes=True)
    path = _first(values, _PATHS)
    if path:
        if _first(values, _SEARCHES):
            return Action()
        listed = values.get("edits")
        parts = [part for part in (listed if isinstance(listed, list) else [values]) if isinstance(part, dict)]
        pairs = ((_first(part, _OLD_TEXT), _first(part, _NEW_TEXT)) for part in parts)
        edits = tuple((old, new) for old, new in pairs if old or new)
        if values.get("content") == "" or values.get("command") in ("insert", "undo_edit"):  # neither gives the result
            return Action((path,), changes=True)
        everywhere = any(part.get("replace_all") or part.get("replaceAll") for part in parts)
        return Action((path,), edits, bool(edits), everywhere=everywhere)
    command = values.get("command", values.get("cmd"))
    if isinstance(command, list) and command:
        command = command[-1] if len(command) == 3 and command[1] in ("-c", "-lc") else " ".join(map(str, command))
    return Action(command=_CHANGE_OF_FOLDER.sub("", command) if isinstance(command, str) else "")


def plan_in(call: ToolCall) -> str:
    """The todo list or plan that a call sets, one item a line."""
    if not _PLANNING.search(call.name):
        return ""
    for name, value in (call.values or {}).items():
        if isinstance(value, list):
            return "\n".join(map(_plan_item, value))
        if name in ("plan", "todos") and isinstance(value, str):
            return value
    return ""


def newest_reply(messages: Sequence[Message]) -> int:
    """Return the number of the model's newest message, or 0 if the model has said nothing yet."""
    return next((n for n in range(len(messages), 0, -1) if messages[n - 1].from_model), 0)


def results(messages: Sequence[Message], first: int, last: int) -> Iterator[tuple[int, ToolCall, Message]]:
    """Each tool result from message `first` to `last`, with its number and the call that it answers."""
    calls: list[ToolCall] = []
    for number, message in enumerate(messages[first - 1 : last], first):
        if message.from_model:
            calls = list(message.calls)
        elif message.role == "tool":
            call = next((one for one in calls if one.id == message.call_id), None)
            if call:
                calls.remove(call)  # calls that share an id, or have none, are answered in order
                yield number, call, message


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


def _first(values: Json, names: Sequence[str]) -> str:
    """Return the first of the named values that is a string with something in it."""
    for name in names:
        value = values.get(name)
        if isinstance(value, str) and value:
            return value
    return ""


def _plan_item(item: object) -> str:
    if not isinstance(item, dict):
        return f"- {item}"
    return f"- [{item.get('status', ' ')}] {_first(item, ('content', 'step', 'title', 'text', 'description'))}"
