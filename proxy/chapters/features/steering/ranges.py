"""Sets of message numbers, as people write them: `m3-m10,m14`."""

from collections.abc import Iterable

from chapters.errors import ChaptersError
from chapters.recall.ranges import parse_messages

Ranges = tuple[tuple[int, int], ...]


def parse(text: str, count: int) -> Ranges:
    """Return the ranges in `text`. `count` is the number of the last message."""
    text = "".join(text.split())
    spans = parse_messages(text)
    if spans is None:
        raise ChaptersError(f"{text[:60]!r} is not a range of messages. Write one like m3-m10, or m3-m10,m14.")
    for first, last in spans:
        if first > last:
            raise ChaptersError(f"m{first}-m{last} is reversed: its first message comes after its last.")
        if first < 1 or last > count:
            raise ChaptersError(f"m{first}-m{last} is not within this conversation's m1-m{count}.")
    return spans


def numbers(ranges: Ranges) -> set[int]:
    return {number for first, last in ranges for number in range(first, last + 1)}


def of(members: Iterable[int]) -> Ranges:
    """Return the fewest ranges that hold these numbers, in order."""
    spans: list[tuple[int, int]] = []
    for number in sorted(set(members)):
        if spans and spans[-1][1] == number - 1:
            spans[-1] = spans[-1][0], number
        else:
            spans.append((number, number))
    return tuple(spans)


def written(ranges: Ranges) -> str:
    return ",".join(f"m{first}" + (f"-m{last}" if last > first else "") for first, last in ranges) or "no messages"
