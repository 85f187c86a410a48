"""Tool calls that a model writes as text, for harnesses that do not use the API's own."""

import ast
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from chapters.codec import Json
from chapters.conversation import markup
from chapters.conversation.message import ToolCall

_FUNCTION = re.compile(r"""<(?:function=|invoke name=["'])([\w.-]+)["']?>""")
_FUNCTION_END = re.compile(r"</(?:function|invoke)>")
_PARAMETER = re.compile(r"""<parameter(?:=| name=["'])([\w.-]+)["']?>""")
_CLOSING_TAGS = re.compile(r"(?:\s*</[\w:-]+>)*\s*")
_FENCE = re.compile(r"^ {0,3}```(.*)$", re.M)
_SHELL = re.compile(r"bash|^(?:sh|zsh|shell|powershell|cmd|)$")
_PYTHON = re.compile(r"python|^(?:py|code|tool_code)$")
_OBJECT_START = re.compile(r"""^(?:\w+: *)?(?=\{\s*["']|\[\s*\{)""", re.M)
_REACT = re.compile(r"^Action: *([\w.-]+)(?:\s+Action Input: *(.*)|\[(.*)\])", re.M | re.S)
_NAMES = ("name", "tool", "tool_name", "action")
_ARGUMENTS = ("arguments", "args", "parameters", "tool_args", "action_input", "input")
_NOT_TOOLS = ("think", "thinking")
_LONGEST_CODE = 20_000  # characters that are worth parsing as Python
_MOST_CALLS = 100
_UNKNOWN_ESCAPE = re.compile(r"""\\[^\n\\'"abfnrtvx0-7NuU]""")  # of which Python's parser would print a warning
_UNREADABLE = ValueError, SyntaxError, TypeError, RecursionError, MemoryError


@dataclass(frozen=True)
class Written:
    """What looks like calls in a reply. Code in an answer looks the same, unless the syntax is `only_for_calls`.

    An agent stops to wait for the result, so its calls come `last`.
    """

    calls: tuple[ToolCall, ...] = ()
    only_for_calls: bool = False
    last: bool = False


def calls_in(text: str) -> Written:
    """The calls in a reply's text, by the first syntax that finds any. They have no ids."""
    text = text.rstrip()
    readings = (read(text) for read in (_functions, _tags, _fences, _trailing_object, _react))
    return next((written for written in readings if 0 < len(written.calls) <= _MOST_CALLS), Written())


def count_marks(text: str) -> int:
    """How many calls a text shows in a syntax that is used for nothing else."""
    return len(_FUNCTION.findall(text)) + text.count("<tool_call>")


def _call(name: str, values: Json) -> ToolCall:
    return ToolCall("", name, json.dumps(values, ensure_ascii=False, default=repr, skipkeys=True))


def _value(text: str) -> str:
    """An argument without the line breaks that set it off from its tags."""
    return text.removeprefix("\n").removesuffix("\n")


def _functions(text: str) -> Written:
    """`<function=name><parameter=key>…`. A stop word may have taken the closing tag."""
    pieces, calls, after = _FUNCTION.split(text), [], ""
    for name, rest in zip(pieces[1::2], pieces[2::2], strict=True):
        body, after, *_ = *_FUNCTION_END.split(rest, maxsplit=1), ""
        bare, *parts = _PARAMETER.split(body)
        pairs = zip(parts[::2], parts[1::2], strict=True)
        values = {key: _value(value.rpartition("</parameter>")[0]) for key, value in pairs}
        calls.append(_call(name, values or _as_arguments(_parsed(bare) or bare.strip())))
    is_last = bool(_CLOSING_TAGS.fullmatch(after)) and "</" in text
    return Written(tuple(calls), is_last, is_last)


def _tags(text: str) -> Written:
    """A tag named for the tool around a tag for each argument, or a tag around JSON or code."""
    found = [(element, call) for element in markup.elements(text) for call in _calls_in_element(element)]
    if not found:
        return Written()
    final, call = found[-1]
    acts = final.name == "tool_call" or ("_" in final.name and bool(call.valid_values.keys() & {"path", "command"}))
    is_last = final.end == len(text) or text.startswith("\nCalling tools:", final.end)
    return Written(tuple(call for _, call in found), is_last and acts, is_last)


def _calls_in_element(element: markup.Element) -> list[ToolCall]:
    name, content = element.name, element.content
    if name in _NOT_TOOLS:
        return []
    if name == "tool_call" or content.lstrip().startswith("{"):
        return list(_calls_in_object(_parsed(content)))
    children = markup.only_elements(content)
    if children:
        return [_call(name, {child.name: _value(child.content) for child in children})]
    return _calls_in_code(name, content) or ([_call(name, {})] if "_" in name and not content.strip() else [])


def _fences(text: str) -> Written:
    """The last code block."""
    marks = list(_FENCE.finditer(text))
    if len(marks) < 2:
        return Written()
    opening, closing = marks[-2:]
    code = text[opening.end() : closing.start()]
    calls = list(_calls_in_object(_parsed(code))) or _calls_in_code(opening[1].strip().lower(), code)
    return Written(tuple(calls), last=closing.end() == len(text))


def _trailing_object(text: str) -> Written:
    start = _OBJECT_START.search(text) if text.endswith(("}", "]")) else None
    return Written(tuple(_calls_in_object(_parsed(text[start.end() :]))), last=True) if start else Written()


def _react(text: str) -> Written:
    action = _REACT.search(text)
    if not action:
        return Written()
    given = (action[2] or action[3] or "").strip()
    return Written((_call(action[1], _as_arguments(_parsed(given) or given)),), last=True)


def _calls_in_code(language: str, code: str) -> list[ToolCall]:
    code = code.strip()
    if code and _SHELL.search(language):
        return [_call("bash", {"command": code})]
    if code and _PYTHON.search(language):
        return [_lone_function(code) or _call("python", {"command": code})]
    return []


def _lone_function(code: str) -> ToolCall | None:
    """The tool that a code agent calls, if its code does no more than call one with literals and print the result."""
    try:
        node = ast.parse(code, mode="eval").body if _is_worth_parsing(code) else None
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "print" and len(node.args) == 1:
            node = node.args[0]
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            return None
        name, given = node.func.id, [ast.literal_eval(argument) for argument in node.args]
        values = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in node.keywords}
    except _UNREADABLE:
        return None
    positions = ("path", "content") if "file" in name else ("command",)
    return _call(name, dict(zip(positions, given, strict=False)) | values) if len(given) <= len(positions) else None


def _is_worth_parsing(code: str) -> bool:
    return len(code) <= _LONGEST_CODE and not _UNKNOWN_ESCAPE.search(code)


def _calls_in_object(value: object) -> Iterator[ToolCall]:
    """The calls in JSON that names a tool and gives its arguments."""
    for item in value if isinstance(value, list) else [value]:
        fields = item.get("function", item) if isinstance(item, dict) else None
        if isinstance(fields, dict):
            names = [fields[key] for key in _NAMES if isinstance(fields.get(key), str)]
            arguments = [fields[key] for key in _ARGUMENTS if key in fields]
            if names and arguments:
                yield _call(names[0], _as_arguments(arguments[0]))


def _as_arguments(value: object) -> Json:
    if isinstance(value, dict):
        return value
    return {"input": value} if value else {}


def _parsed(text: str) -> object:
    """The object or array in a text, written as JSON or as Python prints one. Otherwise None."""
    text = text.strip()
    if not text.startswith(("{", "[")):
        return None
    try:
        return json.loads(text)
    except _UNREADABLE:
        pass
    try:
        return ast.literal_eval(text) if _is_worth_parsing(text) else None
    except _UNREADABLE:
        return None
