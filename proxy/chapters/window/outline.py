"""The landmarks of a long text: Markdown's headings, code's definitions, the shape of JSON."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple, TypeVar

from chapters.conversation.activity import blocks
from chapters.window import wording
from chapters.window.context import TokenCounter

T = TypeVar("T")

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
_MOST_MARKS = 20_000
_NUMBERED = re.compile(rf"^{GUTTER}", re.M)
_DIGITS = re.compile(r"\d+")
# How a line of source code begins or ends at the left margin, where a log has its messages.
_CODE = re.compile(
    r"(?:import|from|use|using|package|require|const|let|var|export|end|if|else|try|except)\b|[#@/*})\]]|\"{3}"
    r"|[\w.,\[\] ]{1,80}(?:: [^=]{1,80})? = |.{0,200}[{(\[;,]$"
)
_SAMPLE = 50_000  # characters that show whether a text is code


class Landmark(NamedTuple):
    """An entry of an outline. It is on `line` of the text, which a read tool numbered `own`. 0 is for none."""

    label: str
    depth: int
    line: int = 0
    own: int = 0


def outline(text: str, ref: str, tokens: int, counter: TokenCounter, first_line: int = 1) -> list[str]:
    """Return a title and as many landmarks as fit in `tokens`, in order. The outer ones are chosen first."""
    marks = landmarks(text)
    is_numbered = all(mark.own for mark in marks)
    moved = next((mark for mark in marks if is_numbered and mark.own != mark.line), None)
    numbers = wording.OUTLINE_NUMBERS.format(own=moved.own, line=moved.line, ref=ref) if moved else ""

    def entry(mark: Landmark) -> str:
        number = mark.own if is_numbered else mark.line + first_line - 1
        return f"{number}: {mark.label}" if mark.line else mark.label

    def title(share: str, shown: int) -> str:
        return wording.OUTLINE.format(share=share.format(shown=shown, count=len(marks)), numbers=numbers)

    tokens -= counter.text(title(wording.OUTLINE_TOP_LEVEL, len(marks))) + 1
    levels = [[mark for mark in marks if mark.depth == depth] for depth in sorted({mark.depth for mark in marks})]
    if len(levels) > 1 and len(levels[0]) == 1:  # a lone title or class says little without the level below it
        levels[:2] = [levels[0] + levels[1]]
    chosen: set[Landmark] = set()
    for level in levels:
        sample = spread(level, max(0, tokens // 4))
        while len(counter.take(map(entry, sample), tokens)) < len(sample):
            sample = spread(level, len(sample) * 9 // 10)
        chosen.update(sample)
        tokens -= sum(counter.text(entry(mark)) + 1 for mark in sample)
        if len(sample) < len(level):
            break
    if not chosen:
        return []
    shown = [entry(mark) for mark in marks if mark in chosen]
    share = wording.OUTLINE_TOP_LEVEL if chosen.issuperset(levels[0]) else wording.OUTLINE_SAMPLE
    return [title(share if len(shown) < len(marks) else "", len(shown)), *shown]


def landmarks(text: str) -> list[Landmark]:
    shape = _json_shape(text)
    if shape:
        return shape
    definitions, headings = _marks(_DEFINITION, text), _marks(_HEADING, text)
    # A comment looks like a top-level heading, so only deeper ones can outvote the definitions.
    is_markdown = not definitions or 3 * sum(mark.label.startswith("##") for mark in headings) >= len(definitions)
    return headings if is_markdown else definitions


def is_source_code(text: str) -> bool:
    """Whether a text is a program. A test report quotes definitions too, but has its own lines at the margin."""
    sample = _NUMBERED.sub("", text[:_SAMPLE] + text[_SAMPLE:][-_SAMPLE:])
    margin = [line.rstrip() for line in sample.split("\n") if line[:1].strip()]
    others = sum(not (_CODE.match(line) or _DEFINITION.match(line)) for line in margin)
    return _DEFINITION.search(sample) is not None and others <= max(2, len(margin) // 5)


def first_line_number(listing: str) -> int:
    """Return the first number that a read tool put before a line, or 0."""
    gutter = _NUMBERED.search(listing)
    return _number_in(gutter[0]) if gutter else 0


def spread(lines: list[T], count: int) -> list[T]:
    """At most `count` of the lines, from end to end."""
    return lines if len(lines) <= count else [lines[index * len(lines) // count] for index in range(count)]


def _marks(pattern: re.Pattern[str], text: str) -> list[Landmark]:
    def found() -> Iterator[Landmark]:
        for number, block in blocks(text):
            position = 0
            for match in pattern.finditer(block):
                number += block.count("\n", position, match.start())
                position = match.start()
                label = match[1].rstrip()[:90].rstrip(" {:")
                depth = len(label) - len(label.lstrip("# \t"))
                yield Landmark(label, depth, number, _number_in(block[position : match.start(1)]))

    return list(islice(found(), _MOST_MARKS))


def _number_in(gutter: str) -> int:
    digits = _DIGITS.search(gutter)
    return int(digits[0]) if digits else 0


def _json_shape(text: str) -> list[Landmark]:
    if len(text) > _LARGEST_JSON or not text.lstrip().startswith(("{", "[")):
        return []
    try:
        return list(islice(_paths("$", json.loads(text), 5), 200))
    except (ValueError, RecursionError):
        return []


def _paths(path: str, value: object, depth: int) -> Iterator[Landmark]:
    if isinstance(value, dict):
        yield Landmark(f"{path}: object, {len(value):,} keys", -depth)
        for name, item in islice(value.items(), 20 if depth else 0):
            yield from _paths(f"{path}.{name[:40]}", item, depth - 1)
    elif isinstance(value, list):
        yield Landmark(f"{path}: array, {len(value):,} items", -depth)
        if value and depth:
            yield from _paths(f"{path}[0]", value[0], depth - 1)
    elif isinstance(value, str) and len(value) > 40:
        yield Landmark(f"{path}: string, {len(value):,} characters", -depth)
    else:
        yield Landmark(f"{path}: {json.dumps(value, ensure_ascii=False)}", -depth)
