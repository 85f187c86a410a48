"""The passages that clearly match what a user wrote.

A search returns its best lines however poor they are. Nobody asked for these, so each has to account for much of a
sentence of the user's, and the usual result is none.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice

from chapters.search import scoring
from chapters.search.queries import Query, Term, queries_in

_CANDIDATES = 400  # places looked at for each query: those of its rarest terms, the newest first
_LONGEST = 320  # characters of a line that are judged and quoted together
_CONTEXT = 240  # characters on each side in which a term still counts, as a section's title does for its lines
_NEARBY = 0.5  # what it then counts for
_UNSEEN = 0.4  # what a term that is nowhere in the past counts against a passage: it is often only another wording
_RIVAL = 0.85  # of the best score, below which a passage would only distract
_REASON = 0.35  # of a call's score, from which the model's own words go before it: they say why it was tried
_RARE = 4  # occurrences up to which a term can be a match all alone
# A sentence stays with the next where that answers it, goes on from it or takes it back.
_SENTENCE_END = re.compile(
    r"[.!] +(?=[A-Z])(?!(?:Its?|That|This|They|Then|After that|But|However|Actually|No)\b)|[。！]"
)


@dataclass(frozen=True, order=True)
class Passage:
    """Exact text of message `number`, beginning in its line `line`."""

    number: int
    line: int
    text: str


class Voice(Enum):
    """Whose a passage is: the model's own words, the arguments of its call, or anyone else's."""

    MODEL = auto()
    CALL = auto()
    OTHER = auto()


_Block = scoring.Block[int, Term]


@dataclass(frozen=True)
class _Match:
    score: float
    block: _Block
    start: int
    end: int

    def repeats(self, other: "_Match") -> bool:
        overlap = self.block is other.block and self.start < other.end and other.start < self.end
        return overlap or self.text == other.text

    @property
    def text(self) -> str:
        return self.block.text[self.start : self.end].strip()

    def passage(self) -> Passage:
        return Passage(self.block.source, self.block.first_line + self.block.text.count("\n", 0, self.start), self.text)


def passages_for(
    request: str, documents: Iterable[tuple[int, str]], voice: Callable[[Passage], Voice] = lambda _: Voice.OTHER
) -> list[Passage]:
    """Return each query's best passage, then its second best, and so on. Earlier documents win ties."""
    queries = queries_in(request)
    if not queries:
        return []
    corpus = scoring.scan(documents, {term: term.count for query in queries for term in query.terms})
    ranked = [(rank, match) for query in queries for rank, match in enumerate(_best(query, corpus, voice))]
    ranked.sort(key=lambda pair: pair[0])
    return [match.passage() for match in _distinct(match for _, match in ranked)]


def _best(query: Query, corpus: scoring.Corpus[int, Term], voice: Callable[[Passage], Voice]) -> list[_Match]:
    counts = corpus.counts
    seen = sorted((term for term in query.terms if counts[term]), key=counts.__getitem__)
    if not seen:
        return []
    worth = {term: corpus.idf(term, smoothing=2) for term in seen}
    unseen = len(query.terms) - len(seen)
    needed = query.coverage * sum(worth.values()) * (1 + _UNSEEN * unseen / len(seen))
    by_chance = math.log(1 + corpus.lines)  # about what some line among so many scores by accident
    judged = []
    for block, at in islice(_places(seen, corpus.blocks), _CANDIDATES):
        match, found = _match(block, at, worth)
        rare = query.looks_back and any(counts[term] <= _RARE for term in found)
        is_clear = match.score >= needed and (rare or (len(found) >= query.least_terms and match.score >= by_chance))
        judged.append((match, is_clear))
    judged.sort(key=lambda pair: (-pair[0].score, -pair[0].block.source))
    clear = [match for match, is_clear in judged if is_clear]
    best = list(islice(_distinct(match for match in clear if match.score >= _RIVAL * clear[0].score), 6))
    first_call = next((rank for rank, match in enumerate(best) if voice(match.passage()) is Voice.CALL), None)
    if first_call is not None:
        close = (match for match, _ in judged if match.score >= _REASON * best[first_call].score)
        best[first_call:first_call] = islice(_distinct(one for one in close if voice(one.passage()) is Voice.MODEL), 2)
    return list(_distinct(best))


def _places(terms: Iterable[Term], holding: Sequence[_Block]) -> Iterator[tuple[_Block, int]]:
    for term in terms:
        for block in holding:
            if term in block.terms:
                yield from ((block, at) for at in term.places(block.text))


def _match(block: _Block, at: int, worth: Mapping[Term, float]) -> tuple[_Match, list[Term]]:
    """Return the line at a place, widened to the nearest lines with the terms that it lacks; and the terms found."""
    text = block.text
    start, end = first, last = _line_at(text, at)
    offset = max(0, start - _CONTEXT)
    around = text[offset : end + _CONTEXT]
    score, found = 0.0, []
    for term, value in worth.items():
        places = [offset + place for place in term.places(around)] if term in block.terms else []
        if not places:
            continue
        found.append(term)
        nearest = min(places, key=lambda place: max(start - place, place - end + 1))
        score += value if start <= nearest < end else value * _NEARBY
        if not first <= nearest < last:
            other = _line_at(text, nearest)
            first, last = min(first, other[0]), max(last, other[1])
    if text[first:last].rstrip().endswith((":", "：", "{", "[", "(", "=")):  # what it introduces is the point
        following = re.compile(r"(?:\s*\n.+){1,3}").match(text, last, last + _LONGEST)
        last = following.end() if following else last
    return _Match(round(score, 6), block, first, last), found


def _line_at(text: str, at: int) -> tuple[int, int]:
    """Return the span of the line or of the sentence in it, or of the nearest characters where that is too long."""
    low, high = max(0, at - _LONGEST), min(len(text), at + _LONGEST)
    start = max(low, text.rfind("\n", low, at) + 1)
    newline = text.find("\n", at, high)
    end = high if newline < 0 else newline
    breaks = [mark.end() for mark in _SENTENCE_END.finditer(text, start, end)]
    start = max([start, *(place for place in breaks if place <= at)])
    end = min([end, *(place for place in breaks if place > at)])
    radius = _LONGEST if end - start < _LONGEST else _LONGEST // 2
    return max(start, at - radius), min(end, at + radius)


def _distinct(matches: Iterable[_Match]) -> Iterator[_Match]:
    kept: list[_Match] = []
    for match in matches:
        if not any(map(match.repeats, kept)):
            kept.append(match)
            yield match
