"""The lines of a private key. An excerpt may hold only one end of a key, and code may name both with no key between."""

import re
from collections.abc import Iterator
from itertools import pairwise

from chapters.redaction.finding import Finding

_LONGEST_KEY = 16_000
_ARMOUR = re.compile(r"---- ?(?P<end>BEGIN|END) (?P<label>[A-Z0-9 ]{1,40})----|Private-(?:Lines|MAC):")
_LINE = re.compile(r"[A-Za-z0-9+/]{20,}+={0,2}")
_LAST_LINE = re.compile(r"(?<![A-Za-z0-9+/])(?:[A-Za-z0-9+/]{4}){0,4}[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}(?=[\W\d]*\Z)")
# With no armour, RSA, elliptic-curve and OpenSSH keys still open with fixed bytes.
_UNARMOURED = re.compile(
    r"(?:MII[\w+/]{3}IBA(?:AKC|AKB|DANBg)|MHcCAQEEI|MIGHAgEAMBMG|MC4CAQAwBQYDK2V|b3BlbnNzaC1rZXktdjE)[A-Za-z0-9+/]{30,}+"
    r"(?:\s{1,20}+[A-Za-z0-9+/]{20,}+)*+={0,2}",
    re.ASCII,
)


def find(text: str) -> Iterator[Finding]:
    for found in _UNARMOURED.finditer(text):
        yield from _lines(text, *found.span())
    if "PRIVATE KEY" not in text and "Private-Lines:" not in text:
        return
    for above, below in pairwise([None, *_ARMOUR.finditer(text), None]):
        start, end = above.end() if above else 0, below.start() if below else len(text)
        opened = above and (above[0] == "Private-Lines:" or _is_private(above, "BEGIN"))
        closed = below and _is_private(below, "END")
        lines = list(_lines(text, start, min(end, start + _LONGEST_KEY))) if opened else []
        if closed and not (opened and end - start <= _LONGEST_KEY):
            lines += _lines(text, max(start, end - _LONGEST_KEY), end)
        yield from lines
        if closed and lines and end - lines[-1].end < 200:
            yield from (_finding(last) for last in _LAST_LINE.finditer(text, lines[-1].end, end))


def _is_private(armour: re.Match[str], end: str) -> bool:
    return armour["end"] == end and "PRIVATE KEY" in armour["label"]


def _lines(text: str, start: int, end: int) -> Iterator[Finding]:
    for line in _LINE.finditer(text, start, end):
        is_name = re.fullmatch(r"/?(?:[A-Z]?[a-z]{2,}/?)++|[0-9a-f]+|[xX]+", line[0])
        if not is_name:
            yield _finding(line)


def _finding(line: re.Match[str]) -> Finding:
    return Finding(*line.span(), "private-key", line[0])
