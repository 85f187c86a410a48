"""The grammar of ranges, as people and models write them: `m41-m57`, `c3`, `m3-m10,m14` and lines `120:4000-180`."""

import re
from typing import NamedTuple

_NUMBER = r"\d{1,9}"
_DASH = r"(?:-|–|\.\.)"


def _range_of(letter: str) -> str:
    """Return the pattern of one number or two, the first of which comes after `letter` and the second may."""
    return rf"{letter}({_NUMBER})(?:\s*{_DASH}\s*(?:{letter})?({_NUMBER}))?"


_REFS = {kind: re.compile(_range_of(kind)) for kind in "mc"}
_MESSAGES = re.compile(_range_of("m?"), re.I)
_LINES = re.compile(rf"({_NUMBER})(?::(\d{{1,12}}))?(?:\s*({_DASH}|,)\s*({_NUMBER})?)?")


class RefRange(NamedTuple):
    """A range of messages, if `kind` is `m`, or of chapters, if it is `c`."""

    kind: str
    first: int
    last: int


class LineRange(NamedTuple):
    """A range of lines that begins `column` characters into the first. With no `last` it runs to the end."""

    first: int
    column: int
    last: int | None


def is_number(text: str) -> bool:
    return re.fullmatch(_NUMBER, text) is not None


def parse_ref(text: str) -> RefRange | None:
    """Read `m41`, `m41-m57` or `c3-5`."""
    for kind, pattern in _REFS.items():
        match = pattern.fullmatch(text)
        if match:
            return RefRange(kind, *_ends(match))
    return None


def parse_messages(text: str) -> tuple[tuple[int, int], ...] | None:
    """Read a list such as `m3-m10,14` into the first and last number of each range. Spaces are ignored."""
    matches = [_MESSAGES.fullmatch(part) for part in "".join(text.split()).split(",")]
    return tuple(_ends(match) for match in matches if match) if all(matches) else None


def parse_lines(text: str) -> LineRange | None:
    """Read `120`, `120-180`, `120-` or `120:4000-180`. Line 0 is taken as line 1."""
    match = _LINES.fullmatch(text.strip())
    if not match:
        return None
    start, column, dash, end = match.groups()
    first = max(1, int(start))
    if not dash:
        return LineRange(first, int(column or 0), first)
    return LineRange(first, int(column or 0), int(end) if end else None)


def _ends(match: re.Match[str]) -> tuple[int, int]:
    return int(match[1]), int(match[2] or match[1])
