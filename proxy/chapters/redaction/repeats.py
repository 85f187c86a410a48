"""Secrets that are already known, wherever they stand and whatever they look like."""

import json
from collections import defaultdict
from collections.abc import Iterator
from urllib.parse import quote, unquote

from chapters.redaction.finding import Finding

_ANCHOR = 6
_UNMISTAKABLE = 12  # anything shorter could be part of a longer word by chance


class Repeats:
    """Values are indexed by their first characters, so a search takes no longer for many than for one."""

    def __init__(self) -> None:
        self._secrets: dict[str, tuple[str, str]] = {}
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        self._anchor_sizes: set[int] = set()

    def add(self, value: str, kind: str) -> None:
        in_url = quote(value, safe="", errors="replace")
        for spelling in {value, json.dumps(value)[1:-1], in_url, unquote(value)} - {""}:
            self._secrets.setdefault(spelling, (kind, value))
            self._lengths[spelling[:_ANCHOR]].add(len(spelling))
            self._anchor_sizes.add(min(_ANCHOR, len(spelling)))

    def find(self, text: str) -> Iterator[Finding]:
        for size in self._anchor_sizes:
            done = 0
            for start in [at for at in range(len(text)) if text[at : at + size] in self._lengths]:
                for length in sorted(self._lengths[text[start : start + size]], reverse=True):
                    end = start + length
                    secret = self._secrets.get(text[start:end]) if done < end <= len(text) else None
                    if secret and (length >= _UNMISTAKABLE or _stands_alone(text, start, end)):
                        done = end
                        yield Finding(start, end, *secret)


def _stands_alone(text: str, start: int, end: int) -> bool:
    """A password with digits or symbols is no part of a word, and any password may follow `-p`."""
    if not (text[start:end].isalpha() or text[start:end].isdigit()):
        return True
    before = text[max(0, start - 2) : start]
    return (before == "-p" or not before[-1:].isalnum()) and not text[end : end + 1].isalnum()
