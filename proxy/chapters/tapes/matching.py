"""Which recorded exchange answers a request, and if none does, which comes nearest."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from chapters.tapes.difference import LIMITS, MARKER, Comparison, Difference, limits, limits_agree
from chapters.tapes.exchange import Exchange
from chapters.tapes.masks import Masks
from chapters.tapes.request import Part, TapedRequest

Index = dict[object, list[int]]  # to places in a list of exchanges


@dataclass(frozen=True)
class Nearest:
    """The exchange that is most like a request. `difference` says where the two part under any masks."""

    number: int
    difference: Callable[[Masks], Difference | None]


class Library:
    """Exchanges to play, and which of them have been played. It is for one thread at a time."""

    def __init__(
        self, exchanges: Sequence[Exchange], masks: Masks, comparing: Callable[[Masks], Comparison] = Comparison
    ) -> None:
        self._exchanges = exchanges
        self._comparing = comparing
        self._comparison = comparing(masks)
        self._masks = masks
        self._played: set[int] = set()
        self._exact = self._index(_key)

    def take(self, asked: TapedRequest) -> Exchange | None:
        """Play the next exchange that matches. Each plays once, but a lookup's last answer stands for good."""
        last = None
        for places in self._matches(asked):
            alike = [at for at in places if limits_agree(self._exchanges[at].taped, asked)]
            fresh = [at for at in alike if at not in self._played]
            fresh.sort(key=lambda at: limits(self._exchanges[at].taped) != limits(asked))
            if fresh:
                self._played.add(fresh[0])
                return first_finished([self._exchanges[at] for at in fresh])
            if alike and not last:
                last = first_finished([self._exchanges[at] for at in reversed(alike)])
        return last if asked.is_lookup else None

    def nearest(self, asked: TapedRequest) -> Nearest | None:
        """The exchange with the fewest values that are not in both; among equals, the next to be played."""
        wanted = _parts(self._masks(asked))

        def distance(at: int) -> tuple[bool, int, bool]:
            taped = self._exchanges[at].taped
            parts = _parts(self._masks(taped))
            # A value that changed counts once, so that it is nearer than two that were added.
            return taped.route != asked.route, max(len(wanted - parts), len(parts - wanted)), at in self._played

        if not self._exchanges:
            return None
        found = self._exchanges[min(range(len(self._exchanges)), key=distance)]
        return Nearest(found.number, lambda masks: self._comparing(masks).requests(found.taped, asked))

    def _matches(self, asked: TapedRequest) -> Iterator[list[int]]:
        """The exact matches, then those under the masks, then those in which a marker stands for a secret."""
        yield self._exact.get(_key(asked), [])
        if self._masks.given:
            yield self._masked.get(_key(self._masks(asked)), [])
        alike = self._redacted.get(_shape(asked), [])
        yield [at for at in alike if not self._comparison.requests(self._exchanges[at].taped, asked)]

    @cached_property
    def _masked(self) -> Index:
        return self._index(lambda taped: _key(self._masks(taped)))

    @cached_property
    def _redacted(self) -> Index:
        parts = {part for exchange in self._exchanges for part in exchange.taped.parts()}
        marked = {part for part in parts if MARKER.encode() in part}
        return self._index(
            lambda taped: (MARKER in taped.path or not marked.isdisjoint(taped.parts())) and _shape(taped)
        )

    def _index(self, key: Callable[[TapedRequest], object]) -> Index:
        index: Index = defaultdict(list)
        for at, exchange in enumerate(self._exchanges):
            index[key(exchange.taped)].append(at)
        return index


def first_finished(attempts: Sequence[Exchange]) -> Exchange:
    """A harness that gave up waiting and asked again is answered at its first attempt this time."""
    return next((attempt for attempt in attempts if attempt.answer.end != "hung_up"), attempts[0])


def _key(taped: TapedRequest) -> object:
    return taped.method, taped.path, frozenset(item for item in taped.fields.items() if item[0] not in LIMITS)


def _shape(taped: TapedRequest) -> object:
    return frozenset((name, isinstance(value, tuple) and len(value)) for name, value in taped.fields.items())


def _parts(taped: TapedRequest) -> set[Part]:
    return set(taped.parts()).difference(limit for limit in limits(taped) if isinstance(limit, bytes))
