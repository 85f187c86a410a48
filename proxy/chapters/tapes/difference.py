"""The first place where two requests part."""

import json
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from chapters import codec
from chapters.prefix import shared_length
from chapters.tapes.matching import LIMITS, limits_agree
from chapters.tapes.request import TapedRequest

_ABSENT = object()
_BEFORE, _AFTER = 40, 80


@dataclass(frozen=True)
class Difference:
    """`place` is a path such as `messages[3].content`. The two sides are short excerpts."""

    place: str
    recorded: str
    asked: str


def between(recorded: TapedRequest, asked: TapedRequest) -> Difference | None:
    """The output limit comes last, since it follows from the rest."""
    if (recorded.method, recorded.path) != (asked.method, asked.path):
        return Difference("the path", f"{recorded.method} {recorded.path}", f"{asked.method} {asked.path}")
    names = [name for name in {**recorded.fields, **asked.fields} if name not in LIMITS]
    for name in names if limits_agree(recorded, asked) else [*names, *LIMITS]:
        if recorded.fields.get(name) != asked.fields.get(name):
            one, other = (codec.loads(taped.body).get(name, _ABSENT) for taped in (recorded, asked))
            return between_values(one, other, name or "the body")
    return None


def between_values(one: Any, other: Any, place: str) -> Difference | None:
    if isinstance(one, dict) and isinstance(other, dict):
        pairs = [(one.get(name, _ABSENT), other.get(name, _ABSENT), f"{place}.{name}") for name in {**one, **other}]
    elif isinstance(one, list) and isinstance(other, list):
        pairs = [(a, b, f"{place}[{at}]") for at, (a, b) in enumerate(zip_longest(one, other, fillvalue=_ABSENT))]
    elif type(one) is type(other) and one == other:
        return None
    else:
        texts = isinstance(one, str) and isinstance(other, str)
        start = max(0, shared_length(one, other) - _BEFORE) if texts else 0
        return Difference(place, _excerpt(one, start), _excerpt(other, start))
    return next(filter(None, (between_values(*pair) for pair in pairs)), None)


def _excerpt(value: object, start: int) -> str:
    if value is _ABSENT:
        return "(nothing)"
    text, end = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), start + _BEFORE + _AFTER
    shown = "…" * bool(start) + text[start:end] + "…" * (len(text) > end)
    return json.dumps(shown, ensure_ascii=False) if isinstance(value, str) else shown
