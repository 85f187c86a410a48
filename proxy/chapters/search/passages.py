"""The passages that clearly match what a user wrote.

A search returns its best lines however poor they are. Nobody asked for these, so each has to account for much of a
sentence of the user's, and the usual result is none. A term is worth more the rarer it is in the conversation.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from chapters.conversation.activity import blocks
from chapters.search.queries import Question, Term, questions_in

_CANDIDATES = 400  # places looked at for each question: those of its rarest terms, the newest first
_LONGEST = 320  # characters of a line that are judged and quoted together
_REACH = 240  # characters on each side in which a term still counts, as a section's title does for its lines
_NEARBY = 0.5  # what it then counts for
_UNSEEN = 0.4  # what a term that is nowhere in the past counts against a passage: it is often only another wording
_RIVAL = 0.85  # of the best score, below which a passage would only distract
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


@dataclass(frozen=True)
class _Block:
    number: int
    first_line: int
    text: str
    terms: Sequence[Term]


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
        return Passage(self.block.number, self.block.first_line + self.block.text.count("\n", 0, self.start), self.text)


def passages_for(request: str, documents: Iterable[tuple[int, str]]) -> list[Passage]:
    """Each question's best passage, then its second best, and so on. Earlier documents win ties."""
    questions = questions_in(request)
    terms = {term for question in questions for term in question.terms}
    if not terms:
        return []
    counts: Counter[Term] = Counter()
    holding, size = [], 0
    for number, document in documents:
        size += len(document)
        for first, text in blocks(document):
            lowered = text.lower()
            if present := {term: count for term in terms if (count := term.count(lowered))}:
                counts.update(present)
                holding.append(_Block(number, first, text, list(present)))
    lines = size / 50
    ranked = [(rank, match) for each in questions for rank, match in enumerate(_best(each, holding, counts, lines))]
    return [match.passage() for match in _distinct(match for _, match in sorted(ranked, key=lambda pair: pair[0]))]


def _best(question: Question, holding: Sequence[_Block], counts: Counter[Term], lines: float) -> list[_Match]:
    seen = sorted((term for term in question.terms if counts[term]), key=counts.__getitem__)
    if not seen:
        return []
    worth = {term: math.log(2 + lines / (counts[term] + 2)) for term in seen}
    unseen = len(question.terms) - len(seen)
    needed = question.coverage * sum(worth.values()) * (1 + _UNSEEN * unseen / len(seen))
    by_chance = math.log(1 + lines)  # about what some line among so many scores by accident
    matches = []
    for block, at in islice(_places(seen, holding), _CANDIDATES):
        match, found = _match(block, at, worth)
        rare = question.looks_back and any(counts[term] <= _RARE for term in found)
        if match.score >= needed and (rare or (len(found) >= question.least_terms and match.score >= by_chance)):
            matches.append(match)
    matches.sort(key=lambda match: (-match.score, -match.block.number))
    return list(islice(_distinct(match for match in matches if match.score >= _RIVAL * matches[0].score), 6))


def _places(terms: Iterable[Term], holding: Sequence[_Block]) -> Iterator[tuple[_Block, int]]:
    for term in terms:
        for block in holding:
            if term in block.terms:
                yield from ((block, at) for at in term.places(block.text))


def _match(block: _Block, at: int, worth: Mapping[Term, float]) -> tuple[_Match, list[Term]]:
    """The line at a place, widened to the nearest lines with the terms that it lacks; and the terms found."""
    text = block.text
    start, end = first, last = _line_at(text, at)
    offset = max(0, start - _REACH)
    around = text[offset : end + _REACH]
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
    """The span of the line or of the sentence in it, or of the nearest characters where that is too long."""
    low, high = max(0, at - _LONGEST), min(len(text), at + _LONGEST)
    start = max(low, text.rfind("\n", low, at) + 1)
    end = high if (newline := text.find("\n", at, high)) < 0 else newline
    breaks = [mark.end() for mark in _SENTENCE_END.finditer(text, start, end)]
    start = max([start, *(place for place in breaks if place <= at)])
    end = min([end, *(place for place in breaks if place > at)])
    reach = _LONGEST if end - start < _LONGEST else _LONGEST // 2
    return max(start, at - reach), min(end, at + reach)


def _distinct(matches: Iterable[_Match]) -> Iterator[_Match]:
    kept: list[_Match] = []
    for match in matches:
        if not any(map(match.repeats, kept)):
            kept.append(match)
            yield match
