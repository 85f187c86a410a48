"""Searching the whole store. The index only picks messages; their lines are ranked just as recall ranks them."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from proxy.archive import index
from proxy.archive import search as ranker
from proxy.archive.store import Store

_COMMON = 1500  # pieces; a word that is in more is too costly to rank by, and says little
_NEAR = 12  # words apart: about a line
_WIDENINGS = (2, 16, 128)  # candidates for each hit that is wanted
_NEWEST = "rowid DESC"
_WORD = re.compile(r"[^\W_]")


@dataclass(frozen=True)
class Place:
    """Message `number` of a conversation."""

    conversation: str
    number: int

    def __str__(self) -> str:
        return f"{self.conversation}/m{self.number}"


@dataclass(frozen=True)
class Lookup:
    """An empty `project` or `owner` means any."""

    store: Store
    project: str = ""
    owner: str = ""

    def search(self, query: str, limit: int) -> list[ranker.Hit[Place]]:
        """The best lines, the newest winning ties. A regex, or a query that has no word in it, reads every message."""
        query = ranker.checked(query)
        if ranker.is_regex(query) or not _WORD.search(query):
            return ranker.search(self._documents(self._newest_first(0)), query, limit)
        indexed = index.frontier(self.store) // index.PIECES
        recent = ranker.mentioning(self._documents(self._newest_first(indexed)), query)
        for factor in _WIDENINGS:
            chosen = self._candidates(query, limit * factor)
            rows = (row for id_ in sorted(chosen, reverse=True) for row in self._rows("m.id = ?", id_))
            hits = ranker.search(chain(recent, self._documents(rows)), query, limit)
            # A file that was read a hundred times can fill the candidates, and yet give one hit or none.
            crowded = len(self._matching(_phrase(query), _NEWEST, limit * factor)) == limit * factor
            if not crowded or sum(hit.exact for hit in hits) == limit:
                break
        return hits

    def _candidates(self, query: str, wanted: int) -> set[int]:
        chosen: dict[int, None] = {}
        for expression, order in self._expressions(query):
            chosen |= dict.fromkeys(piece // index.PIECES for piece in self._matching(expression, order, wanted))
            if len(chosen) >= wanted:
                break
        return set(list(chosen)[:wanted])

    def _expressions(self, query: str) -> Iterator[tuple[str, str]]:
        """FTS5 queries with their orders, from the closest match to the loosest."""
        yield _phrase(query), _NEWEST
        terms = [_phrase(term) for term in ranker.terms_of(query) if _WORD.search(term)]
        common = [term for term in terms if len(self._matching(term, _NEWEST, _COMMON)) == _COMMON]
        # A prefix is looked up by merging all the words that begin with it, which is slow where they are many.
        rare = [f"{term}*" if len(term) > 4 or not term.isascii() else term for term in terms if term not in common]
        if len(terms) > 1:
            yield f"NEAR({' '.join(rare + common)}, {_NEAR + len(terms)})", _NEWEST
        if rare:
            yield " OR ".join(rare), "rank" if len(rare) > 1 else _NEWEST
        if len(common) > 1:
            yield f"NEAR({' '.join(common)}, {_NEAR})", _NEWEST
        if common:
            yield " OR ".join(common), _NEWEST

    def _matching(self, expression: str, order: str, limit: int) -> list[int]:
        scope = [index.scope_word(name) for name in (self.project, self.owner) if name]
        match = " AND ".join([f"({expression})", *scope])
        rows = self.store.all(f"SELECT rowid FROM search WHERE search MATCH ? ORDER BY {order} LIMIT ?", [match, limit])
        return [row[0] for row in rows]

    def _newest_first(self, oldest: int) -> Iterator[sqlite3.Row]:
        newest = 1 << 62
        while rows := self._rows("m.id BETWEEN ? AND ? ORDER BY m.id DESC LIMIT 256", oldest, newest):
            yield from rows
            newest = rows[-1]["id"] - 1

    def _rows(self, condition: str, *values: int) -> list[sqlite3.Row]:
        """What keeps projects and owners apart is this filter, and not their words in the index."""
        query = f"{index.MESSAGES} WHERE ? IN ('', project) AND ? IN ('', owner) AND {condition}"
        return self.store.all(query, [self.project, self.owner, *values])

    def _documents(self, rows: Iterable[sqlite3.Row]) -> Iterator[tuple[Place, str]]:
        return ((Place(row["conversation"], row["number"]), index.document(self.store, row)) for row in rows)


def _phrase(text: str) -> str:
    return '"' + index.spaced(text).replace('"', " ") + '"'
