"""Scoring, for search and for excerpts alike: a term is worth more the rarer it is in the text that is searched."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from chapters.conversation.activity import blocks

Source = TypeVar("Source")
T = TypeVar("T")

_LINE = 50  # characters in a usual line


@dataclass(frozen=True, eq=False)
class Block(Generic[Source, T]):
    """Consecutive lines of a document, and the terms that occur in them."""

    source: Source
    first_line: int
    text: str
    terms: list[T]


@dataclass(frozen=True)
class Corpus(Generic[Source, T]):
    """The blocks that hold any term, how often each term occurs, and about how many lines were read."""

    blocks: list[Block[Source, T]]
    counts: Counter[T]
    lines: float

    def idf(self, term: T, smoothing: int = 0) -> float:
        """Return the inverse document frequency of a term that occurs. `smoothing` evens out the rarest."""
        return math.log(2 + self.lines / (self.counts[term] + smoothing))


def scan(documents: Iterable[tuple[Source, str]], terms: Mapping[T, Callable[[str], int]]) -> Corpus[Source, T]:
    """Read the documents once. Each term comes with the function that counts it in lower-case text."""
    counts: Counter[T] = Counter()
    holding, size = [], 0
    for source, document in documents:
        for first_line, text in blocks(document):
            size += len(text)
            lowered = text.lower()
            counted = ((term, count_in(lowered)) for term, count_in in terms.items())
            present = {term: count for term, count in counted if count}
            if present:
                counts.update(present)
                holding.append(Block(source, first_line, text, list(present)))
    return Corpus(holding, counts, size / _LINE)
