"""Ways to say what a tool's output says in fewer tokens. The text of a file's line is never altered."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from chapters.window import wording
from chapters.window.outline import GUTTER

_GUTTER = re.compile(GUTTER)
_AS_CAT_N = re.compile(r"(?=.{7}\Z) +\d+\t| *\d+→")
_INDENTED = re.compile(r"(?:  |\t)\s*[^\s\d+.-]")  # as code is, and not as a number that is aligned to the right
_SHINGLE = 4  # lines in a row that must agree before a passage counts as seen
_SHORTEST_REPEAT = 300  # characters; a pointer to less saves too little to be worth the model's trouble
_NUMBER_EVERY = 10


def starts_numbered(text: str) -> bool:
    return bool(_GUTTER.match(text))


def as_they_are(text: str) -> list[str]:
    return text.split("\n")


def bare(line: str) -> str:
    """A line of a file without the number that a read tool put before it."""
    gutter = _GUTTER.match(line)
    return (line[gutter.end() :] if gutter else line).removesuffix("\r")


def bare_lines(text: str) -> list[str]:
    """A text's lines, without their numbers if it is a numbered listing."""
    lines = text.split("\n")
    return list(map(bare, lines)) if _is_listing(lines) else lines


def unnumbered(text: str) -> str:
    """The file's own text in a numbered listing. Any other text is returned as it is."""
    lines = text.split("\n")
    numbered = [line[gutter.end() :] for line in lines if (gutter := _GUTTER.match(line))]
    return "\n".join(numbered) if len(numbered) > 0.8 * len(lines) - 2 > 0 and _is_listing(lines) else text


def _number(gutter: re.Match[str]) -> int:
    return int(gutter[0].strip(" \t→:|"))


def _is_listing(lines: list[str]) -> bool:
    """Whether a tool numbered these lines. A column of ids counts up as well, so that alone shows nothing."""
    gutters = list(filter(None, map(_GUTTER.match, lines)))
    numbers = list(map(_number, gutters))
    if len(numbers) < 2 or sum(after == before + 1 for before, after in pairwise(numbers)) < 0.8 * (len(numbers) - 1):
        return False
    separator, first = gutters[0][0].rstrip(" ")[-1], lines.index(gutters[0].string)
    if first and separator in "\t|" and separator in lines[first - 1]:  # a row of column names
        return False
    if all(_AS_CAT_N.fullmatch(gutter[0]) for gutter in gutters):
        return True
    texts = [gutter.string[gutter.end() :] for gutter in gutters]
    indented = sum(bool(_INDENTED.match(text)) for text in texts)
    with_columns = sum(separator in text.strip() for text in texts) if separator in "\t|" else 0
    return indented >= len(texts) / 10 and with_columns <= len(texts) / 10


def with_fewer_numbers(text: str) -> str:
    """A numbered listing with its numbers only where they jump and on every tenth line. They are a third of it."""
    lines, previous, dropped = text.split("\n"), -1, 0
    for index, line in enumerate(lines):
        gutter = _GUTTER.match(line)
        number = _number(gutter) if gutter and gutter[0][-1] in "\t→" else -1
        if gutter and number == previous + 1 and number % _NUMBER_EVERY:
            lines[index] = line[gutter.end() :]
            if _GUTTER.match(lines[index]):  # its own first number would be read as the line's
                return text
            dropped += 1
        previous = number
    if dropped < len(lines) / 2 or not _is_listing(text.split("\n")):
        return text
    return "\n".join([*lines, wording.FEWER_NUMBERS.format(every=_NUMBER_EVERY)])


def without_repeats(text: str, seen: Iterable[tuple[str, str]], compared: Callable[[str], list[str]]) -> str:
    """With each long passage that is also in one of the `seen` texts replaced by that text's description."""
    lines = text.split("\n")
    others = [(where, compared(other)) for where, other in seen]
    kept, position = [], 0
    for start, end, where in _repeats(compared(text), others):
        # The first and last lines stay, so that the model can find the passage.
        kept += [*lines[position : start + 1], wording.SAME_LINES.format(count=end - start - 2, where=where)]
        position = end - 1
    return "\n".join(kept + lines[position:])


def _repeats(lines: list[str], others: list[tuple[str, list[str]]]) -> Iterator[tuple[int, int, str]]:
    wanted, places = set(lines), {}
    for where, other in others:
        for index, line in enumerate(other):
            if line in wanted:
                places[tuple(other[index : index + _SHINGLE])] = where, other, index
    start = 0
    while start + _SHINGLE <= len(lines):
        where, other, index = places.get(tuple(lines[start : start + _SHINGLE]), ("", [], 0))
        end = start
        while end < len(lines) and index < len(other) and lines[end] == other[index]:
            end, index = end + 1, index + 1
        if sum(map(len, lines[start + 1 : max(start, end - 1)])) >= _SHORTEST_REPEAT:
            yield start, end, where
            start = end
        else:
            start += 1
