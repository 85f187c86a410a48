"""Searching for a person, who wants every place and a count, where a model wants each line once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Generic

from chapters.search import ranking
from chapters.search.ranking import Hit
from chapters.search.scoring import Source

_COUNTED = 1000  # different lines, and messages from the index, beyond which a count is only a lower bound


@dataclass(frozen=True)
class Place(Generic[Source]):
    """A hit whose line is in `copies` places."""

    hit: Hit[Source]
    copies: int = 1


@dataclass(frozen=True)
class Census(Generic[Source]):
    """The first places, and the `total` number that have every word or match the regex.

    Each different line comes once, the best first. Its other places follow, and then lines with only some of the words.
    """

    places: list[Place[Source]]
    total: int
    is_exact: bool
    has_more: bool


def depth(limit: int) -> int:
    """Return how far to count when `limit` places are to be shown."""
    return max(_COUNTED, 2 * limit)


def take(documents: Iterable[tuple[Source, str]], query: str, limit: int, are_all: bool = True) -> Census[Source]:
    """Count the matches in the documents, which come newest first. `are_all` says that no other could match."""
    places_of: dict[str, list[tuple[Source, int]]] = defaultdict(list)

    def note(source: Source, number: int, line: str) -> float:
        places_of[line].append((source, number))
        return 1

    hits = ranking.search(documents, query, depth(limit), note)
    lines = {places[0]: line for line, places in places_of.items()}
    terms = {} if ranking.is_regex(query) else ranking.terms_of(query)
    whole, partial = [], []
    for hit in hits:
        line = lines[hit.source, hit.line]
        if all(map(line.lower().__contains__, terms)):
            whole.append((hit, places_of[line]))
        else:
            partial.append(hit)

    def in_order() -> Iterator[Place[Source]]:
        yield from (Place(hit, len(places)) for hit, places in whole)
        for hit, places in whole:
            yield from (Place(replace(hit, source=source, line=line), len(places)) for source, line in places[1:])
        yield from map(Place, partial)

    total = sum(len(places) for _, places in whole)
    shown = list(islice(in_order(), limit))
    return Census(shown, total, are_all and len(whole) < depth(limit), total + len(partial) > limit)
