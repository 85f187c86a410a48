"""Parsing chapters as a person or a model writes them: one `RANGE TITLE | SUMMARY` a line."""

import re
from dataclasses import dataclass

from chapters.errors import ChaptersError
from chapters.features.steering import ranges

_LONGEST = {"title": 120, "summary": 240}  # characters
# A line of `segment`, such as `c2 m7-m12 · Title · summary`, can be given back as it stands.
_LINE = re.compile(
    r"(?:c\d+\s+)?(?P<range>[m\d,–-]*\d(?:\s*[–-]\s*m\d+)?)(?P<mark>\s*[:·–-])?(?:\s+|(?=\|)|$)(?P<labels>.*)", re.I
)
_BAR = re.compile(r"(?<!\\)\|")


@dataclass(frozen=True, order=True)
class Planned:
    """A chapter that someone asked for. The proxy computes a label that is left empty."""

    first: int
    last: int
    title: str = ""
    summary: str = ""


def parse(text: str, count: int) -> tuple[list[Planned], bool]:
    """Return the chapters in the order of their messages, and whether the proxy is to choose those after them.

    It is if no chapter is given, or a line says `rest`. `count` is the number of the last message.
    """
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    given = [line for line in lines if line.lower() != "rest"]
    return sorted(each for line in given for each in _line(line, count)), not given or given != lines


def _line(line: str, count: int) -> list[Planned]:
    found = _LINE.fullmatch(line)
    if not found:
        raise ChaptersError(f'{line[:60]!r} is not a chapter. Write one like chapter="m1-m9 Title | Summary".')
    dotted = "·" in (found["mark"] or "") and " · " in found["labels"]
    parts = found["labels"].split(" · ", 1) if dotted else _BAR.split(found["labels"], 1)
    labels = {name: " ".join(part.replace("\\|", "|").split()) for name, part in zip(_LONGEST, parts, strict=False)}
    for name, label in labels.items():
        if len(label) > _LONGEST[name]:
            raise ChaptersError(
                f"The {name} of {found['range']} has {len(label):,} characters, and may have {_LONGEST[name]}."
            )
    return [Planned(first, last, **labels) for first, last in ranges.parse(found["range"], count)]
