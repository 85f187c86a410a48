"""Searching a project: messages, labels, pulled chapters and rules ranked together, with neighbouring hits joined."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

from chapters.errors import ChaptersError
from chapters.redaction import Redactor
from chapters.search import census, lookup, ranking
from chapters.search.census import Census
from chapters.search.lookup import Lookup, MessageRef, NoteLookup
from chapters.search.ranking import Hit
from chapters.store import catalog, members, redactors, rules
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
    return list(map(_unnumbered, ranking.search(_redacted(store, documents) if owner else documents, query, limit)))


def _redacted(store: Store, documents: Iterable[tuple[Location, str]]) -> Iterator[tuple[Location, str]]:
    """Yield each document redacted whole, before it is searched: a line of a private key does not look like one."""

    @cache
    def redactor_of(name: str) -> Redactor:
        return redactors.of(store, name) if name and "@" not in name else Redactor()

    for location, text in documents:
        with suppress(ChaptersError):  # the conversation is damaged, or was forgotten just now
            yield location, redactor_of(location.name).text(text)


def census_of(store: Store, query: str, limit: int, project: str, within: str, notes: bool) -> Census[Location]:
    """Count the matches in a project, or in the conversation `within`. A message's place is left without a time."""
    others: list[tuple[Location, str]] = []
    if within:
        messages, are_all = lookup.documents_in(store, within), True
    else:
        messages, are_all = Lookup(store, project).every_match(query, limit, census.depth(limit))
    if notes and not within:
        noted, are_all_notes = NoteLookup(store, project).every_match(query, limit, census.depth(limit))
        others = [*_rules(store, project, False, True), *((_note(row), text) for row, text in noted)]
        are_all &= are_all_notes
    documents = chain(_once(messages), others)
    taken = census.take(documents, query, limit, are_all)
    return replace(taken, places=[replace(place, hit=_unnumbered(place.hit)) for place in taken.places])


def _once(messages: Iterable[tuple[MessageRef, str]]) -> Iterator[tuple[Location, str]]:
    """Yield each message once. One that is partly indexed is found both in the index and outside it."""
    seen = set()
    for place, text in messages:
        if place not in seen:
            seen.add(place)
            yield Location(place.conversation, f"m{place.number}", 0, place.number, place.number), text


def _unnumbered(hit: Hit[Location]) -> Hit[Location]:
    """A chapter's labels are in no file, so their lines have no numbers."""
    return replace(hit, line=0, column=0) if hit.source.is_labels else hit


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
    is_labels = row["conversation"] is not None or row["labels"] is not None  # an image's description is a label too
    return Location(name, row["ref"], row["time"], row["first"], row["last"], is_labels)


def _rules(store: Store, project: str, for_model: bool, pulls: bool) -> Iterator[tuple[Location, str]]:
    """Yield the rules as documents. A model is not shown those merely proposed here, perhaps under another key."""
    created = dict(map(tuple, store.all("SELECT sha, created FROM rules")))
    for rule in rules.listed(store, project or None):
        if not for_model or rule.approved or (rule.origin and pulls):
            standing = "approved" if rule.approved else "not approved here, so not to be followed"
            origin = f"from machine {rule.origin}, " if rule.origin else ""
            yield Location("", f"rule {rule.id} ({origin}{standing})", created.get(rule.sha, 0)), rule.text
