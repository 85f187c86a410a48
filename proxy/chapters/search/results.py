"""Searching a project: messages, labels, pulled chapters and rules ranked together, with neighbouring hits joined."""

import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from chapters.redaction import redact
from chapters.search import lookup, ranking
from chapters.search.lookup import Lookup, MessageRef, NoteLookup
from chapters.search.ranking import Hit
from chapters.store import catalog, members, rules
from chapters.store.database import Store

_GAP = {"m": 3, "c": 1}  # messages from the end of one fragment to the start of the next: a step, or none


@dataclass(frozen=True)
class Location:
    """Where a hit is: `ref` in the conversation `name`, which covers messages `first` to `last`. A rule has no name."""

    name: str
    ref: str
    time: float
    first: int = 0
    last: int = 0
    is_labels: bool = False

    def __str__(self) -> str:
        return f"{self.name}/{self.ref}" if self.name else self.ref

    @property
    def machine(self) -> str:
        return self.name.partition("@")[2]

    def adjoins(self, other: "Location") -> bool:
        if not (self.first and other.first) or (self.name, self.ref[0]) != (other.name, other.ref[0]):
            return str(self) == str(other)
        return max(self.first - other.last, other.first - self.last) <= _GAP[self.ref[0]]


@dataclass(frozen=True)
class Result:
    """A search result: hits that lie close together, the best first."""

    hits: list[Hit[Location]]

    @property
    def ref(self) -> str:
        locations = sorted((hit.source for hit in self.hits), key=lambda location: location.first)
        start, end = locations[0], locations[-1]
        return str(start) if start.first == end.first else f"{start}-{end.ref}"

    @property
    def time(self) -> float:
        return max(hit.source.time for hit in self.hits)


def search(
    store: Store, query: str, limit: int, project: str = "", owner: str = "", without: Collection[str] = ()
) -> list[Hit[Location]]:
    """The best lines, but for those of some conversations. For an `owner`, only what it may see, and redacted."""
    pulls = not owner or owner in members.of(store, project)
    messages = Lookup(store, project, owner, without).documents(query, limit)
    notes = NoteLookup(store, project, owner, without, pulls).documents(query, limit)
    documents = [
        *_rules(store, project, bool(owner), pulls),
        *((_message(store, place), text) for place, text in messages),
        *((_note(row), text) for row, text in notes),
    ]
    # A document is redacted whole and then searched: a line of a private key does not look like one.
    hits = ranking.search(((location, redact(text) if owner else text) for location, text in documents), query, limit)
    return [replace(hit, line=0, column=0) if hit.source.is_labels else hit for hit in hits]


def search_in(store: Store, conversation: str, query: str, limit: int) -> list[Hit[Location]]:
    hits = lookup.search_in(store, conversation, query, limit)
    return [Hit(_message(store, hit.source), hit.line, hit.column, hit.text, hit.cut, hit.score) for hit in hits]


def grouped(hits: list[Hit[Location]]) -> list[Result]:
    """Group neighbouring hits into results, in the order of their best lines."""
    groups: dict[str, list[list[int]]] = {}
    for rank, hit in enumerate(hits):
        others = groups.setdefault(hit.source.name, [])
        near = [group for group in others if any(hit.source.adjoins(hits[other].source) for other in group)]
        others[:] = [group for group in others if group not in near]
        others.append(sorted([rank, *(other for group in near for other in group)]))
    ranked = sorted(group for each in groups.values() for group in each)
    return [Result([hits[rank] for rank in group]) for group in ranked]


def _message(store: Store, place: MessageRef) -> Location:
    updated = catalog.updated_at(store, place.conversation)
    return Location(place.conversation, f"m{place.number}", updated, place.number, place.number)


def _note(row: sqlite3.Row) -> Location:
    name = row["conversation"] or row["name"]
    return Location(name, row["ref"], row["time"], row["first"], row["last"], row["labels"] is not None)


def _rules(store: Store, project: str, for_model: bool, pulls: bool) -> Iterator[tuple[Location, str]]:
    """Yield the rules as documents. A model is not shown those merely proposed here, perhaps under another key."""
    created = dict(map(tuple, store.all("SELECT sha, created FROM rules")))
    for rule in rules.listed(store, project or None):
        if not for_model or rule.approved or (rule.origin and pulls):
            standing = "approved" if rule.approved else "not approved here, so not to be followed"
            origin = f"from machine {rule.origin}, " if rule.origin else ""
            yield Location("", f"rule {rule.id} ({origin}{standing})", created.get(rule.sha, 0)), rule.text
