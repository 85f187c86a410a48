"""Search as the store's owner uses it, on the command line and the dashboard: text, references and git hashes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from chapters.errors import ChaptersError
from chapters.recall import references
from chapters.search import ranking, results
from chapters.search.census import Place
from chapters.search.ranking import Hit
from chapters.search.results import Location
from chapters.store import catalog, requests
from chapters.store.database import Store

_LONG_HASH = re.compile(r"[0-9a-f]{8,64}", re.I)
_SHORT_HASH = 7  # digits, as git prints one
_OPENING = 300  # characters


@dataclass(frozen=True)
class Match:
    """A hit, its conversation's title, the number of places with its line, and the `span` of its text that matched."""

    hit: Hit[Location]
    title: str
    copies: int
    span: tuple[int, int]


@dataclass(frozen=True)
class Answer:
    """What the query names and then where it occurs, with a sentence that counts them."""

    matches: list[Match]
    tally: str
    has_more: bool


def search(store: Store, query: str, limit: int, project: str = "", within: str = "", notes: bool = True) -> Answer:
    """Search a project, or the conversation with the id `within`. `notes` adds labels, rules and pulled chapters."""
    query = ranking.checked(query)
    if not query:
        raise ChaptersError("The query is empty. Give words, an identifier or a /regex/.")
    named = list(islice(_named(store, query, project, within), limit + 1))
    census = results.census_of(store, query, limit, project, within, notes)
    if not (named or census.total) and _LONG_HASH.fullmatch(query):
        query = query[:_SHORT_HASH]
        census = results.census_of(store, query, limit, project, within, notes)
    matches = [_described(store, Place(hit), (0, 0)) for hit in named]
    matches += [_described(store, place, ranking.span_in(place.hit.text, query)) for place in census.places]

    if census.total:
        places = f"{census.total:,} place{'s' * (census.total > 1)}"
        tally = f"Found in {places}." if census.is_exact else f"Found in at least {places}."
        tally += " Lines with only some of the words follow." * (len(census.places) > census.total)
    elif census.places and not named:
        tally = "No line has every word. These come closest."
    else:
        tally = "" if named else "Nothing matches. Try fewer or other words, or a /regex/."
    tally = f"What it names comes first. {tally}".strip() if named else tally
    return Answer(matches[:limit], tally, census.has_more or len(matches) > limit)


def _named(store: Store, query: str, project: str, within: str) -> Iterator[Hit[Location]]:
    """Yield the opening of each thing that the query is an address of."""
    for conversation, ref in _addresses(store, query, project, within):
        past = references.load_past(store, conversation)
        with suppress(ChaptersError):  # this conversation has no such thing
            target = references.resolve(past, ref)
            line = target.chapters[0].title if target.chapters else target.text(past).partition("\n")[0]
            place = Location(conversation, target.ref, catalog.updated_at(store, conversation), target.first)
            yield Hit(place, 1, 0, line[:_OPENING], len(line) > _OPENING, 0)


def _addresses(store: Store, query: str, project: str, within: str) -> list[tuple[str, str]]:
    """Return each conversation and ref that `m41`, `c3`, an artifact's id, `ID/REF` or `ID` could mean."""
    name, _, ref = query.partition("/")
    if catalog.exists(store, query.lower(), project):
        return [(query.lower(), "m1")]
    if references.numbered(ref) or references.artifact_prefix(ref):
        with suppress(ChaptersError):  # it may be a path
            return [(catalog.find(store, name, project).id, ref)]
    span, prefix = references.numbered(query), references.artifact_prefix(query)
    if within and (span or prefix):
        return [(within, query)]
    if prefix:
        return [(conversation, query) for conversation in catalog.having_artifact(store, prefix, project)]
    if not span:
        return []
    return [
        (each.id, query)
        for each in catalog.conversations(store, project)
        if (each.fork < span.first <= each.length if span.kind == "m" else each.chapters)
    ]


def _described(store: Store, place: Place[Location], span: tuple[int, int]) -> Match:
    location = place.hit.source
    if not catalog.exists(store, location.name):  # a rule, or another machine's chapter
        return Match(place.hit, "", place.copies, span)
    conversation = catalog.find(store, location.name)
    sent = requests.first_with(store, conversation.id, location.first) if location.first else None
    hit = replace(place.hit, source=replace(location, time=sent or conversation.updated))
    return Match(hit, conversation.title, place.copies, span)
