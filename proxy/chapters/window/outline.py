"""The landmarks of a long text: Markdown's headings, code's definitions, the shape of JSON."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from chapters.conversation.activity import blocks

# The line numbers that read tools put before each line of a file.
GUTTER = r"(?: *\d{1,7}(?:\t|→|[:|] ?))"

_HEADING = re.compile(rf"^{GUTTER}?(#{{1,4}} \S.*)", re.M)
_DEFINITION = re.compile(
    rf"^{GUTTER}?([ \t]{{0,4}}(?:(?:export|default|pub(?:\(\w+\))?|public|private|protected|static|async|abstract) )*"
    r"(?:def|defp|defmodule|class|function|fn|func|fun|struct|enum|trait|impl|interface|type|module|namespace) \S.*"
    r"|[ \t]{0,4}(?:export const|private|public|protected) \w.*|[A-Za-z_][\w:<>*& ]{2,80}\([^;\n]{0,200}\) ?\{)",
    re.M,
)
_LARGEST_JSON = 2_000_000  # parsing holds the interpreter, and with it every other conversation
_MOST_MARKS = 2000


def outline(text: str) -> list[str]:
    """One line a landmark, led by its line number."""
    if shape := _json_shape(text):
        return shape
    definitions, headings = _marks(_DEFINITION, text), _marks(_HEADING, text)
    # A comment looks like a top-level heading, so only deeper ones can outvote the definitions.
    is_markdown = not definitions or 3 * sum(line.startswith("##") for _, line in headings) >= len(definitions)
    return [f"{number}: {line[:90].rstrip(' {:')}" for number, line in (headings if is_markdown else definitions)]


def spread(lines: list[str], count: int) -> list[str]:
    """At most `count` of the lines, from end to end."""
    return lines if len(lines) <= count else [lines[index * len(lines) // count] for index in range(count)]


def _marks(pattern: re.Pattern[str], text: str) -> list[tuple[int, str]]:
    def found() -> Iterator[tuple[int, str]]:
        for number, block in blocks(text):
            position = 0
            for match in pattern.finditer(block):
                number += block.count("\n", position, match.start())
                position = match.start()
                yield number, match[1].rstrip()

    return list(islice(found(), _MOST_MARKS))


def _json_shape(text: str) -> list[str]:
    if len(text) > _LARGEST_JSON or not text.lstrip().startswith(("{", "[")):
        return []
    try:
        return list(islice(_paths("$", json.loads(text), 5), 200))
    except (ValueError, RecursionError):
        return []


def _paths(path: str, value: object, depth: int) -> Iterator[str]:
    if isinstance(value, dict):
        yield f"{path}: object, {len(value):,} keys"
        for name, item in islice(value.items(), 20 if depth else 0):
            yield from _paths(f"{path}.{name[:40]}", item, depth - 1)
    elif isinstance(value, list):
        yield f"{path}: array, {len(value):,} items"
        if value and depth:
            yield from _paths(f"{path}[0]", value[0], depth - 1)
    elif isinstance(value, str) and len(value) > 40:
        yield f"{path}: string, {len(value):,} characters"
    else:
        yield f"{path}: {json.dumps(value, ensure_ascii=False)}"
