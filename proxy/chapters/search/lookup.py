"""Searching the whole store. The index only picks messages; their lines are ranked just as recall ranks them."""

import re
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import ClassVar, Generic

from chapters.search import index, ranking, words
from chapters.search.scoring import Source
from chapters.store import descriptions, lineage, versions
from chapters.store.database import Store
from chapters.window import captions

_COMMON = 1500  # pieces; a word that is in more is too costly to rank by, and says little
_NEAR = 12  # words apart: about a line
_PATIENCE = 100  # messages read in search of a phrase, beyond two for each line that is wanted
_PAGE = 256
_NO_BOUND = 1 << 62
_NEWEST = "rowid DESC"
_NOT_LEFT_OUT = "NOT instr(?, conversation)"
_PLAIN = re.compile(r"(?:[^\W_]|\s)+")
_WORD = re.compile(r"[^\W_]")


@dataclass(frozen=True)
class MessageRef:
    """Message `number` of a conversation."""

    conversation: str
    number: int

    def __str__(self) -> str:
        return f"{self.conversation}/m{self.number}"


@dataclass(frozen=True)
class _Lookup(ABC, Generic[Source]):
    """A search through one index. An empty `project` or `owner` means any; conversations in `without` are left out."""

    store: Store
    project: str = ""
    owner: str = ""
    without: Collection[str] = ()

    TABLE: ClassVar[str]
    PIECES: ClassVar[int]  # rows of the index that a document may have

    def documents(self, query: str, limit: int) -> list[tuple[Source, str]]:
        """Return the documents with the best lines. A regex, or a query with no word in it, reads everything."""
        candidates = self._candidates(ranking.checked(query), limit)
        hits = ranking.search(((document, document[1]) for document in candidates), query, limit)
        return list(dict.fromkeys(hit.source for hit in hits))

    def every_match(self, query: str, limit: int, most: int) -> tuple[Iterator[tuple[Source, str]], bool]:
        """Return the documents with the best lines and the newest `most` with every word, and whether that is all."""
        if _reads_everything(query):
            return self._candidates(query, limit), True
        expression = " AND ".join(_prefix(term) for term in ranking.terms_of(query) if _WORD.search(term))
        matching = list(islice(self._each_matching(expression), most + 1)) if expression else []
        return self._candidates(query, limit, matching[:most]), len(matching) <= most

    def _candidates(self, query: str, limit: int, also: Iterable[int] = ()) -> Iterator[tuple[Source, str]]:
        if _reads_everything(query):
            return chain(self._revised(), self._documents(self._newest_first(0)))
        recent = ranking.mentioning(chain(self._documents(self._unindexed()), self._revised()), query)
        chosen, lines = self._with_phrase(query, limit)
        if lines < limit:
            chosen |= self._with_words(query, 2 * limit)
        chosen.update(also)
        rows = (row for message in sorted(chosen, reverse=True) for row in self._rows("m.id = ?", message))
        return chain(recent, self._documents(rows))

    def _with_phrase(self, query: str, wanted: int) -> tuple[set[int], int]:
        """Return the messages that have the query as it stands, and in how many different lines.

        The index is blind to punctuation, and a file that was read a hundred times gives one hit.
        So each of its matches is read, and taken only if it adds a line. Someone who types punctuation means
        it, so then the reading goes on until one line has been found.
        """
        chosen: set[int] = set()
        lines: set[str] = set()
        for read, message in enumerate(self._each_matching(_phrase(query))):
            for _, text in self._documents(self._rows("m.id = ?", message)):
                new = ranking.lines_with(text, query) - lines
                if new:
                    chosen.add(message)
                    lines |= new
            if len(lines) >= wanted or (read >= _PATIENCE + 2 * wanted and (lines or _PLAIN.fullmatch(query))):
                break
        return chosen, len(lines)

    def _with_words(self, query: str, wanted: int) -> set[int]:
        chosen: dict[int, None] = {}
        for expression, order in self._expressions(query):
            chosen |= dict.fromkeys(piece // self.PIECES for piece in self._matching(expression, order, wanted))
            if len(chosen) >= wanted:
                break
        return set(list(chosen)[:wanted])

    def _expressions(self, query: str) -> Iterator[tuple[str, str]]:
        """Yield FTS5 queries with their orders, from the closest match to the loosest."""
        terms = {term: word for term, word in ranking.terms_of(query).items() if _WORD.search(term)}
        common, rare = [], []
        for term, word in terms.items():
            frequent = [form for form in dict.fromkeys(map(_phrase, [term, word])) if self._is_common(form)]
            if frequent:
                common.append(frequent[0])
            else:
                rare.append(_prefix(term))
        if len(terms) > 1:
            yield f"NEAR({' '.join(rare + common)}, {_NEAR + len(terms)})", _NEWEST
        if rare:
            yield " OR ".join(rare), "rank" if len(rare) > 1 else _NEWEST
        if len(common) > 1:
            yield f"NEAR({' '.join(common)}, {_NEAR})", _NEWEST
        if common:
            yield " OR ".join(common), _NEWEST

    def _is_common(self, expression: str) -> bool:
        return len(self._matching(expression, _NEWEST, _COMMON)) == _COMMON

    def _each_matching(self, expression: str) -> Iterator[int]:
        """Yield the ids of the documents that match, the newest first."""
        before = _NO_BOUND
        while pieces := self._matching(expression, _NEWEST, _PAGE, before):
            yield from dict.fromkeys(piece // self.PIECES for piece in pieces)
            if len(pieces) < _PAGE:
                break
            before = pieces[-1] - pieces[-1] % self.PIECES

    def _matching(self, expression: str, order: str, limit: int, before: int = _NO_BOUND) -> list[int]:
        """Return the ids of the index's rows that match, of those below `before`."""
        scope = [words.scope_word(name) for name in self._scope() if name]
        query = f"SELECT rowid FROM {self.TABLE} WHERE {self.TABLE} MATCH ? AND rowid < ? ORDER BY {order} LIMIT ?"
        return [row[0] for row in self.store.all(query, [" AND ".join([f"({expression})", *scope]), before, limit])]

    def _newest_first(self, oldest: int) -> Iterator[sqlite3.Row]:
        newest = _NO_BOUND
        while rows := self._rows("m.id BETWEEN ? AND ? ORDER BY m.id DESC LIMIT ?", oldest, newest, _PAGE):
            yield from rows
            newest = rows[-1]["id"] - 1

    @abstractmethod
    def _rows(self, condition: str, *values: int) -> list[sqlite3.Row]:
        """Return the rows `m` that meet a condition. This filter, not the index, keeps projects and owners apart."""

    @abstractmethod
    def _documents(self, rows: Iterable[sqlite3.Row]) -> Iterator[tuple[Source, str]]: ...

    @abstractmethod
    def _scope(self) -> tuple[str, ...]:
        """Return the names that the index has a word for."""

    def _unindexed(self) -> Iterable[sqlite3.Row]:
        return ()

    def _revised(self) -> Iterable[tuple[Source, str]]:
        """Return the text that later versions added to documents. There is little of it, so it has no index."""
        return ()


class Lookup(_Lookup[MessageRef]):
    """A search of the stored messages."""

    TABLE, PIECES = "search", index.PIECES

    def _rows(self, condition: str, *values: int) -> list[sqlite3.Row]:
        query = f"{index.MESSAGES} WHERE ? IN ('', project) AND ? IN ('', owner) AND {_NOT_LEFT_OUT} AND {condition}"
        return self.store.all(query, [self.project, self.owner, " ".join(self.without), *values])

    def _documents(self, rows: Iterable[sqlite3.Row]) -> Iterator[tuple[MessageRef, str]]:
        return ((MessageRef(row["conversation"], row["number"]), index.document(self.store, row)) for row in rows)

    def _scope(self) -> tuple[str, ...]:
        return self.project, self.owner

    def _unindexed(self) -> Iterable[sqlite3.Row]:
        return self._newest_first(index.frontier(self.store) // self.PIECES)

    def _revised(self) -> Iterable[tuple[MessageRef, str]]:
        added = versions.added_texts(self.store, self.project, self.owner)
        return ((MessageRef(name, number), text) for name, number, text in added if name not in self.without)


@dataclass(frozen=True)
class NoteLookup(_Lookup[sqlite3.Row]):
    """A search of chapters' labels and, with `pulled`, of other machines' files."""

    pulled: bool = True

    TABLE, PIECES = "note_search", 1

    def _rows(self, condition: str, *values: int) -> list[sqlite3.Row]:
        seen = f"iif(owner IS NULL, ?, ? IN ('', owner) AND {_NOT_LEFT_OUT})"
        query = f"SELECT * FROM notes m WHERE ? IN ('', project) AND {seen} AND {condition}"
        return self.store.all(query, [self.project, self.pulled, self.owner, " ".join(self.without), *values])

    def _documents(self, rows: Iterable[sqlite3.Row]) -> Iterator[tuple[sqlite3.Row, str]]:
        return ((row, row["text"]) for row in rows)

    def _scope(self) -> tuple[str, ...]:
        return (self.project,)


def documents_in(store: Store, conversation: str) -> Iterator[tuple[MessageRef, str]]:
    """Return the messages of the conversation with this exact id, the newest first."""
    history = lineage.load(store, conversation)
    known, newest_first = descriptions.captions_along(store, history), reversed(list(enumerate(history.messages, 1)))
    return ((MessageRef(conversation, number), captions.document(each, known)) for number, each in newest_first)


def _reads_everything(query: str) -> bool:
    return ranking.is_regex(query) or not _WORD.search(query)


def _prefix(term: str) -> str:
    """A prefix is looked up by merging all the words that begin with it, which is too slow for a very short one."""
    return f"{_phrase(term)}*" if len(term) > 2 or not term.isascii() else _phrase(term)


def _phrase(text: str) -> str:
    return '"' + words.spaced(text).replace('"', " ") + '"'
