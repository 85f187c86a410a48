"""Ranking the lines of some documents against a query: words, an identifier, or a /regex/.

Matching is by substring, so part of an identifier is found, and so is text in scripts that have no spaces.
"""

import heapq
import math
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import methodcaller
from typing import Generic

from chapters.conversation.activity import blocks
from chapters.errors import ChaptersError
from chapters.search import scoring
from chapters.search.scoring import Source
from chapters.search.stemming import search_prefix

LONGEST_QUERY = 1000
REGEX_SECONDS = 2.0
_SECONDS_A_CHARACTER = 2e-7
_SHOWN = 300  # characters of a long line
_MOST_TERMS = 24
_PHRASE = 1000.0
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TERM = re.compile(rf"([{UNSPACED}]+)|((?:(?![{UNSPACED}])\w)+)")
_REGEX = re.compile(r"/(.+)/(i?)", re.S)


@dataclass(frozen=True)
class Hit(Generic[Source]):
    """A match: line `line` of `source`, from character `column` on. It is `cut` if the line goes on after `text`."""

    source: Source
    line: int
    column: int
    text: str
    cut: bool
    score: float


def _alike(source: object, number: int, line: str) -> float:
    return 1


def search(
    documents: Iterable[tuple[Source, str]],
    query: str,
    limit: int,
    weight: Callable[[Source, int, str], float] = _alike,
) -> list[Hit[Source]]:
    """Return the best lines, each text once. Earlier documents win ties.

    `weight` says from 0 to 1 how much a source's numbered line counts. One that counts for nothing is left out.
    """
    query = checked(query)
    pattern = _REGEX.fullmatch(query)
    if pattern:
        return _by_regex(documents, pattern[1], bool(pattern[2]), limit, weight)
    return _by_words(documents, query, limit, weight)


def hit_line(hit: Hit[Source]) -> str:
    place = ":".join(map(str, filter(None, (hit.source, hit.line, hit.column))))
    return f"{place}: {'…' if hit.column else ''}{hit.text}{'…' if hit.cut else ''}"


def checked(query: str) -> str:
    query = query.strip()
    if len(query) > LONGEST_QUERY:
        raise ChaptersError(f"A query may be {LONGEST_QUERY:,} characters long at most; a few words work best.")
    return query


def is_regex(query: str) -> bool:
    return _REGEX.fullmatch(query) is not None


def span_in(text: str, query: str) -> tuple[int, int]:
    """Return where a hit's text has the regex or the whole query, or else the longest of its words."""
    import regex

    pattern = _REGEX.fullmatch(query)
    if pattern:
        sources, any_case = [pattern[1]], bool(pattern[2])
    else:
        terms = sorted(terms_of(query), key=len, reverse=True)
        sources, any_case = [re.escape(_phrase_of(query)), *(rf"{re.escape(term)}[a-z]*" for term in terms)], True
    with suppress(TimeoutError):
        for source in sources:
            match = regex.search(source, text, regex.IGNORECASE if any_case else 0, timeout=0.1)
            if match:
                return match.start(), match.end()
    return 0, 0


def mentioning(documents: Iterable[tuple[Source, str]], query: str) -> list[tuple[Source, str]]:
    """Return the documents in which a search for these words could find something."""
    terms = terms_of(query)
    return [(source, text) for source, text in documents if any(map(text.lower().__contains__, terms))]


def lines_with(text: str, query: str) -> set[str]:
    """Return the lines that would be exact hits, in lower case."""
    phrase, lowered = _phrase_of(query), text.lower()
    return {line for line in lowered.split("\n") if phrase in line} if phrase in lowered else set()


def terms_of(query: str) -> dict[str, str]:
    """Return the terms to look for, each with the word that it was cut from.

    A term is a word without its ending or, in scripts with no spaces, one of the overlapping pairs of characters.
    """
    terms: dict[str, str] = {}
    for run, word in _TERM.findall(query.lower()):
        if run:
            pairs = (run[at : at + 2] for at in range(max(1, len(run) - 1)))
            terms |= {pair: pair for pair in pairs}
        else:
            terms.setdefault(search_prefix(word), word)
    return dict(islice(terms.items(), _MOST_TERMS))


def _phrase_of(query: str) -> str:
    return query.strip("\"'`").lower() or query


def _by_words(
    documents: Iterable[tuple[Source, str]], query: str, limit: int, weight: Callable[[Source, int, str], float]
) -> list[Hit[Source]]:
    phrase, words = _phrase_of(query), terms_of(query)
    corpus = scoring.scan(documents, {term: methodcaller("count", term) for term in [phrase, *words]})
    worth = {term: corpus.idf(term) for term in corpus.counts}
    worth[phrase] = _PHRASE + (worth.get(phrase, 0) if phrase in words else 1)

    def score_of(terms: Iterable[str]) -> float:
        return sum(map(worth.__getitem__, terms))

    best: list[tuple[float, int, float, Iterator[Hit[Source]]]] = []
    seen: set[str] = set()
    for block in sorted(corpus.blocks, key=lambda block: -score_of(block.terms)):
        if len(best) == limit and best[0][0] >= score_of(block.terms):
            break  # no line of this block, or of any later one, can do better
        for number, line in enumerate(block.text.split("\n"), block.first_line):
            lowered = line.lower()
            found = [term for term in block.terms if term in lowered]
            plain = score_of(found)
            counts = found and weight(block.source, number, line)
            if not counts:
                continue
            score = plain - plain % _PHRASE * (1 - counts)  # the exact phrase still comes first, whoever wrote it
            if (len(best) < limit or score > best[0][0]) and line not in seen:
                seen.add(line)
                find = partial(lowered.find, max(found, key=worth.__getitem__))
                hits = _hits(block.source, number, line, score, find(0), find)
                keep = heapq.heappush if len(best) < limit else heapq.heapreplace
                keep(best, (score, -len(seen), plain, hits))
    best.sort(reverse=True)
    # Beside a good match, lines that share only a common word with the query are noise.
    good = [hits for score, _, plain, hits in best if score >= _PHRASE or plain >= 0.6 * (best[0][0] % _PHRASE)]
    return _shared_out(good, limit)


def _by_regex(
    documents: Iterable[tuple[Source, str]],
    source: str,
    any_case: bool,
    limit: int,
    weight: Callable[[Source, int, str], float],
) -> list[Hit[Source]]:
    import regex  # slow to import, and most queries are words

    if math.prod(int(count) or 1 for count in re.findall(r"\{(\d+)", source)) > 10**5:  # compiling would unroll them
        raise ChaptersError("That regex repeats too much. Use smaller counts in {…}, or + and *.")
    try:
        pattern = regex.compile(source, regex.MULTILINE | (regex.IGNORECASE if any_case else 0))
    except (regex.error, RecursionError) as error:
        raise ChaptersError(f"That is not a valid regex: {error}. Without the slashes it is plain words.") from error
    lines: dict[str, tuple[float, Iterator[Hit[Source]]]] = {}
    pieces = ((document, first, block) for document, text in documents for first, block in blocks(text))
    left = REGEX_SECONDS

    def find(text: str, position: int) -> int:
        match = pattern.search(text, position, concurrent=True, timeout=max(deadline - time.monotonic(), 1e-6))
        return match.start() if match else -1

    try:
        for document, first, block in pieces:
            # Only matching counts, and each block earns some time, so that a large store is no fault of the regex.
            position, deadline = 0, time.monotonic() + min(left + len(block) * _SECONDS_A_CHARACTER, REGEX_SECONDS)
            while position <= len(block) and len(lines) < limit:
                at = find(block, position)
                if at < 0:
                    break
                start = block.rfind("\n", 0, at) + 1
                line = block[start:].partition("\n")[0]
                number = first + block.count("\n", 0, start)
                counts = weight(document, number, line)
                if counts and line not in lines:
                    lines[line] = counts, _hits(document, number, line, _PHRASE, at - start, partial(find, line))
                position = start + len(line) + 1
            if len(lines) == limit:
                break
            left = deadline - time.monotonic()
        deadline = time.monotonic() + REGEX_SECONDS
        return _shared_out([hits for _, hits in sorted(lines.values(), key=lambda pair: -pair[0])], limit)
    except TimeoutError as error:
        raise ChaptersError(f"That regex took over {REGEX_SECONDS:.0f} seconds. Try a simpler one.") from error


def _hits(
    source: Source, number: int, line: str, score: float, at: int, find: Callable[[int], int]
) -> Iterator[Hit[Source]]:
    """Yield the match `at` a column and then, in a line too long to show, those that `find` sees beyond it."""
    while at >= 0:
        column = max(0, min(at - _SHOWN // 2, len(line) - _SHOWN))
        cut = column + _SHOWN < len(line)
        yield Hit(source, number, column, line[column : column + _SHOWN], cut, score)
        at = find(column + _SHOWN * 5 // 6) if cut else -1  # a match at the very edge was not shown whole


def _shared_out(lines: Sequence[Iterator[Hit[Source]]], limit: int) -> list[Hit[Source]]:
    """Return each line's first match, and later ones as far as the limit leaves room."""
    hits: list[Hit[Source]] = []
    for done, line in enumerate(lines, 1):
        hits += islice(line, limit - len(hits) - (len(lines) - done))
    return hits
