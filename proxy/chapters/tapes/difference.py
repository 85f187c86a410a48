"""Whether a request is the recorded one, and if not, the first place where the two part.

A marker on the tape stands for whatever was redacted there. So a tape outlasts changes to the redactor, and to the
secrets themselves.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from chapters import codec
from chapters.prefix import shared_length
from chapters.redaction import Redactor
from chapters.tapes.masks import Masks
from chapters.tapes.request import Field, Part, TapedRequest

MARKER = "[REDACTED:"
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
ABSENT = object()

# Agents work out a large limit from the size of the prompt, which masked text changes. A small one is meant exactly.
_CLOSE, _SMALLEST_LOOSE_LIMIT = 0.75, 1024
_MARKERS = re.compile(r"(?:\[REDACTED:[a-z-]+\])+")
_BEFORE, _AFTER = 40, 80


@dataclass(frozen=True)
class Difference:
    """Two values that should have been the same. `place` is a path such as `messages[3].content`."""

    place: str
    recorded: Any
    asked: Any

    @property
    def excerpts(self) -> tuple[str, str]:
        """Each side, from shortly before the two part."""
        are_texts = isinstance(self.recorded, str) and isinstance(self.asked, str)
        start = max(0, shared_length(self.recorded, self.asked) - _BEFORE) if are_texts else 0
        return _excerpt(self.recorded, start), _excerpt(self.asked, start)


def _redacted(text: str) -> str:
    clean: str = Redactor(keep_guessable=True).json(text)
    return clean


class Comparison:
    """A way to compare requests, under `masks`. `redact` is tried where a marker stands for more than one word."""

    def __init__(self, masks: Masks, redact: Callable[[str], str] = _redacted) -> None:
        self.masks = masks
        self._redact = redact
        self._parts = lru_cache(maxsize=8192)(self._between_parts)

    def requests(self, recorded: TapedRequest, asked: TapedRequest, skip: tuple[str, ...] = ()) -> Difference | None:
        """The first difference outside the fields in `skip`. The output limit comes last: it follows from the rest."""
        if recorded.method != asked.method or self.values(recorded.path, asked.path, ""):
            return Difference("the path", f"{recorded.method} {recorded.path}", f"{asked.method} {asked.path}")
        names = [name for name in {**recorded.fields, **asked.fields} if name not in LIMITS]
        for name in names if limits_agree(recorded, asked) else [*names, *LIMITS]:
            found = None if name in skip else self.fields(recorded.fields.get(name), asked.fields.get(name), name)
            if found:
                return found
        return None

    def fields(self, recorded: Field | None, asked: Field | None, name: str) -> Difference | None:
        if isinstance(recorded, tuple) and isinstance(asked, tuple):
            pairs = [(f"{name}[{at}]", *pair) for at, pair in enumerate(zip_longest(recorded, asked))]
        else:
            pairs = [(name or "the body", _joined(recorded), _joined(asked))]
        return next(filter(None, (self._parts(*pair) for pair in pairs if pair[1] != pair[2])), None)

    def values(self, one: Any, other: Any, place: str) -> Difference | None:
        """The first difference between two decoded values, of which `one` is from the tape."""
        if isinstance(one, dict) and isinstance(other, dict):
            pairs = [(one.get(name, ABSENT), other.get(name, ABSENT), f"{place}.{name}") for name in {**one, **other}]
        elif isinstance(one, list) and isinstance(other, list):
            pairs = [(a, b, f"{place}[{at}]") for at, (a, b) in enumerate(zip_longest(one, other, fillvalue=ABSENT))]
        elif isinstance(one, str) and isinstance(other, str):
            return None if self.same(one, other) else Difference(place, self.masks.text(one), self.masks.text(other))
        else:
            return None if type(one) is type(other) and one == other else Difference(place, one, other)
        return next(filter(None, (self.values(*pair) for pair in pairs)), None)

    def same(self, recorded: str, asked: str) -> bool:
        if recorded == asked:
            return True
        masked = self.masks.text(recorded)
        if _stands_for(masked, self.masks.text(asked)):
            return True
        return MARKER in recorded and _stands_for(masked, self.masks.text(self._redact(asked)))

    def _between_parts(self, place: str, recorded: Part | None, asked: Part | None) -> Difference | None:
        one, other = (ABSENT if part is None else codec.loads(part) for part in (recorded, asked))
        return self.values(one, other, place)


def limits_agree(one: TapedRequest, other: TapedRequest) -> bool:
    def agree(a: object, b: object) -> bool:
        if a != b and isinstance(a, bytes) and isinstance(b, bytes) and a.isdigit() and b.isdigit():
            return min(int(a), int(b)) >= max(int(a) * _CLOSE, int(b) * _CLOSE, _SMALLEST_LOOSE_LIMIT)
        return a == b

    return all(map(agree, limits(one), limits(other)))


def limits(taped: TapedRequest) -> list[Field | None]:
    return [taped.fields.get(name) for name in LIMITS]


def _stands_for(recorded: str, asked: str) -> bool:
    """Whether the texts are the same, but for one word in place of each marker."""
    if MARKER not in recorded or recorded.count("\n") != asked.count("\n"):
        return recorded == asked
    return all(map(_line_stands_for, recorded.split("\n"), asked.split("\n")))


def _line_stands_for(recorded: str, asked: str) -> bool:
    first, *pieces = _MARKERS.split(recorded)
    if not pieces or not asked.startswith(first):
        return recorded == asked
    at = len(first)
    for number, piece in enumerate(pieces, 1):
        end = len(asked) - len(piece) if number == len(pieces) else asked.find(piece, at + 1)
        if end <= at or not asked.startswith(piece, end) or re.search(r'[\s"]', asked[at:end]):
            return False
        at = end + len(piece)
    return True


def _joined(value: Field | None) -> Part | None:
    return codec.join_array(value) if isinstance(value, tuple) else value


def _excerpt(value: object, start: int) -> str:
    if value is ABSENT:
        return "(nothing)"
    text, end = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), start + _BEFORE + _AFTER
    shown = "…" * bool(start) + text[start:end] + "…" * (len(text) > end)
    return json.dumps(shown, ensure_ascii=False) if isinstance(value, str) else shown
