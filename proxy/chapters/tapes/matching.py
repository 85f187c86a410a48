"""Which recorded exchange answers a request, and if none does, which comes nearest."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from chapters import codec
from chapters.errors import ChaptersError
from chapters.tapes.file import Exchange
from chapters.tapes.request import RENDER, TOKENIZE, Part, TapedRequest, part_of
from chapters.window.toc import TITLE

LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_CLOSE = 0.75  # the proxy clamps a limit by its bound on the prompt's size, which may be a quarter of the slack out
_STUB = re.compile(r"\[Stored as \S+ shown in part: [\d,]+ lines")
_PREVIEW = re.compile(r"\[… rest in m\d+\]")
_KEPT = re.compile(r"^### (?:Current request|Latest notice) .*", re.MULTILINE | re.DOTALL)


class Masks:
    """Patterns for text that does not count. They apply to both sides at replay, so a tape needs no new recording."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        try:
            self.patterns = list(map(re.compile, patterns))
        except re.error as error:
            raise ChaptersError(f"{error.pattern!r} in tape_masks is not a regular expression: {error}.") from error
        self._part = lru_cache(maxsize=4096)(self._masked_part)

    def __call__(self, taped: TapedRequest) -> TapedRequest:
        return TapedRequest(taped.method, self._text(taped.path), taped.map(self._part))

    def _masked_part(self, part: Part) -> Part:
        return part_of(codec.map_strings(codec.loads(part), self._text)) if self.patterns else part

    def _text(self, text: str) -> str:
        for pattern in self.patterns:
            text = pattern.sub("<masked>", text)
        return text


class Library:
    """A tape's exchanges, and which of them have been played."""

    def __init__(self, exchanges: Sequence[Exchange], masks: Masks) -> None:
        self.masks = masks
        self._exchanges = [replace(each, taped=masks(each.taped)) for each in _usable(exchanges)]
        self._alike: defaultdict[object, list[Exchange]] = defaultdict(list)
        self._played: set[int] = set()
        self._drifts = bool(masks.patterns) or any(b"[REDACTED:" in each.answer.body for each in exchanges)
        for exchange in self._exchanges:
            for key in self._keys(exchange.taped):
                self._alike[key].append(exchange)

    def take(self, taped: TapedRequest) -> Exchange | None:
        """Each exchange plays once, in recorded order, but a lookup's last answer stands for good."""
        alike = next(filter(None, map(self._alike.get, self._keys(taped))), [])
        alike = [each for each in alike if limits_agree(each.taped, taped)]
        fresh = [each for each in alike if each.number not in self._played]
        # A harness that gave up waiting and asked again will not have to wait this time.
        finished = [each for each in fresh if each.answer.end != "hung_up"] or fresh
        if not finished:
            return alike[-1] if alike and taped.is_lookup else None
        chosen = min(finished, key=lambda each: _limits(each.taped) != _limits(taped))
        self._played.update(
            each.number
            for each in fresh
            if each is chosen or (each.number < chosen.number and each.answer.end == "hung_up")
        )
        return chosen

    def nearest(self, taped: TapedRequest) -> Exchange | None:
        """The one with the fewest values that are not in both; among equals, the next to be played."""
        wanted = _parts(taped)

        def distance(each: Exchange) -> tuple[bool, int, bool]:
            return (
                each.taped.route != taped.route,
                len(wanted ^ _parts(each.taped)),
                each.number in self._played,
            )

        return min(self._exchanges, key=distance, default=None)

    def _keys(self, taped: TapedRequest) -> Iterator[object]:
        """Masked or redacted text has another size, which moves the places where the proxy cuts its own excerpts."""
        yield "exact", _key(taped)
        if self._drifts:
            yield "uncut", _key(replace(taped, fields=taped.map(_without_excerpts)))


def limits_agree(one: TapedRequest, other: TapedRequest) -> bool:
    def agree(a: object, b: object) -> bool:
        if isinstance(a, bytes) and isinstance(b, bytes) and a.isdigit() and b.isdigit():
            return min(int(a), int(b)) >= max(int(a), int(b)) * _CLOSE
        return a == b

    return all(map(agree, _limits(one), _limits(other)))


def _limits(taped: TapedRequest) -> list[object]:
    return [taped.fields.get(name) for name in LIMITS]


def _key(taped: TapedRequest) -> object:
    return taped.method, taped.path, frozenset(item for item in taped.fields.items() if item[0] not in LIMITS)


@lru_cache(maxsize=4096)
def _without_excerpts(part: Part) -> Part:
    def reduced(text: str) -> str:
        if text.startswith(TITLE):
            text = TITLE + "".join(_KEPT.findall(text))
        if stub := _STUB.search(text):
            return text[: stub.end()]
        return "".join(_PREVIEW.findall(text)) or text

    return part_of(codec.map_strings(codec.loads(part), reduced))


def _parts(taped: TapedRequest) -> set[Part]:
    values = (value for name, value in taped.fields.items() if name not in LIMITS)
    return {part for value in values for part in (value if isinstance(value, tuple) else [value])}


def _usable(exchanges: Sequence[Exchange]) -> Iterable[Exchange]:
    """Without any prompt's name that was never counted, since a real server would count the name itself."""
    counted = {
        b'{"prompt":%b}' % content
        for each in exchanges
        if each.taped.route == TOKENIZE and isinstance(content := each.taped.fields.get("content"), bytes)
        if each.answer.end != "hung_up"
    }
    for each in exchanges:
        abandoned = each.taped.is_lookup and each.answer.end == "hung_up"
        uncounted = each.taped.route == RENDER and each.answer.status == 200 and each.answer.body not in counted
        if not (abandoned or uncounted):
            yield each
