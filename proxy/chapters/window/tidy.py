"""Ways to say what a tool's output says in fewer tokens. The text of a file's line is never altered."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

from chapters.window import wording
from chapters.window.outline import GUTTER

_GUTTER = re.compile(GUTTER)
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\))")
_SHINGLE = 4  # lines in a row that must agree before a passage counts as seen
_SHORTEST_REPEAT = 300  # characters; a pointer to less saves too little to be worth the model's trouble
_NUMBER_EVERY = 10


def without_terminal_noise(text: str) -> str:
    """Without colour codes, and with only the last drawing of each progress bar."""
    if "\x1b" in text:
        text = _TERMINAL_CODE.sub("", text)
    if text.count("\r") == text.count("\r\n"):
        return text
    return "\n".join(line[line.rstrip("\r").rfind("\r") + 1 :] for line in text.split("\n"))


def bare(line: str) -> str:
    """A line of a file without the number that a read tool put before it."""
    gutter = _GUTTER.match(line)
    return (line[gutter.end() :] if gutter else line).removesuffix("\r")


def unnumbered(text: str) -> str:
    """The file's own text in a numbered listing. Any other text is returned as it is."""
    lines = text.split("\n")
    numbered = [line[gutter.end() :] for line in lines if (gutter := _GUTTER.match(line))]
    return "\n".join(numbered) if len(numbered) > 0.8 * len(lines) - 2 > 0 and _is_listing(lines) else text


def _number(gutter: re.Match[str]) -> int:
    return int(gutter[0].strip(" \t→:|"))


def _is_listing(lines: list[str]) -> bool:
    """Data can begin with numbers too. Line numbers count up, and are padded or stand before uneven lines."""
    gutters = list(filter(None, map(_GUTTER.match, lines)))
    numbers = list(map(_number, gutters))
    counts_up = sum(after == before + 1 for before, after in pairwise(numbers)) >= 0.8 * (len(numbers) - 1)
    padded = any(gutter[0][0] == " " or gutter[0][-1] == "→" for gutter in gutters)
    texts = [gutter.string[gutter.end() :] for gutter in gutters]
    uneven = len({text.count("\t") for text in texts}) > 1 or any(text[:1] in ("", " ", "\r") for text in texts)
    return counts_up and (padded or uneven)


def with_fewer_numbers(text: str) -> str:
    """A numbered listing with its numbers only where they jump and on every tenth line. They are a third of it."""
    lines, previous, dropped = text.split("\n"), -1, 0
    for index, line in enumerate(lines):
        gutter = _GUTTER.match(line)
        number = _number(gutter) if gutter and gutter[0][-1] in "\t→" else -1
        if gutter and number == previous + 1 and number % _NUMBER_EVERY:
            lines[index] = line[gutter.end() :]
            dropped += 1
        previous = number
    if dropped < len(lines) / 2 or not _is_listing(text.split("\n")):
        return text
    return "\n".join([*lines, wording.FEWER_NUMBERS.format(every=_NUMBER_EVERY)])


def without_repeats(text: str, seen: Iterable[tuple[str, str]], compared: Callable[[str], str]) -> str:
    """With each long passage that is also in one of the `seen` texts replaced by that text's description."""
    lines = text.split("\n")
    others = [(where, list(map(compared, other.split("\n")))) for where, other in seen]
    kept, position = [], 0
    for start, end, where in _repeats(list(map(compared, lines)), others):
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
