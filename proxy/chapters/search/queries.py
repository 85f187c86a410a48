"""A user's message as things to look for: its sentences, each reduced to the words that say what it is about."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from chapters.search.ranking import terms_of

_MOST_QUERIES = 4
_MOST_TERMS = 12  # a longer sentence is new work, and no one line could account for it
_ENDS = 1500  # characters read at each end of a message; between them is pasted material
_LONGEST_STEM = 6  # letters, so that `configuration` also finds `config`
_ENDING = r"(?:[eiy]|[bdgmnpt]?(?:y?ing|i?e[drs]))?s?"
_SENTENCE = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n")
_LOOKS_BACK = re.compile(
    r"[?？]\W*$|^\W*(?:what|which|where|who|when|how (?:many|much|long|big|often))\b"
    r"|^\W*(?:the )?(?!(?:all|any|each|most|none|one|some|both|out|instead|because) )\w+ of (?:the|our|my|that)\b"
    r"|\b(?:remind|remember|recall|forg[eo]t|earlier|previously|(?:tell|give|show) me|look up|the same"
    r"|(?:I|we|you) (?:said|told|gave|mentioned|agreed|decided|chose|picked|settled|noted|used))",
    re.I,
)
_IDIOM = re.compile(r"\b(?:what time|these days|at the moment|by the way|(?:kind|sort) of|end(?:ed)? up)\b", re.I)
_FILLER = re.compile(
    r"a|an|the|this|that|these|those|some|any|each|every|all|both|other|same|such|one|ones|thing|things|no|not|yes"
    r"|i|me|my|we|us|our|you|your|he|him|his|she|her|it|its|they|them|their|there|here|s|t|d|m|ll|re|ve"
    r"|what|which|where|who|whom|whose|when|why|how|many|much|long|often|and|or|but|so|if|then|than|as|because"
    r"|of|to|in|on|at|by|for|from|with|about|into|onto|over|under|up|down|out|off|per|via|before|after|during"
    r"|am|is|are|was|were|be|been|being|do|does|did|done|have|has|had|can|could|will|would|shall|should|may|might|must"
    r"|don|doesn|didn|isn|aren|wasn|won|get|gets|got|go|goes|going|went|let|lets|make|makes|made|use|uses|used|using"
    r"|ok|okay|hi|hey|thanks|sorry|please|just|only|also|too|very|really|still|now|again|back|ago|already|exact|exactly"
    r"|quick|quickly|remind|remember|recall|forget|forgot|forgotten|earlier|previously|know|need|want|think|look"
    r"|tell|told|say|says|said|give|gave|given|show|showed|mention|mentioned|agree|agreed|decide|decided|chose|pick"
    r"|picked|settle|settled|noted|call|called|name|named|supposed|set|put|ask|talk"
    r"|currently|nowadays|answer|reply|question",
    re.I,
)


@dataclass(frozen=True)
class Term:
    """A stem in lower case. A long one may be anywhere, as in `maxRetries`; a short one has to be a word."""

    stem: str
    edges: str

    @classmethod
    def of(cls, stem: str) -> Self:
        if len(stem) > 4 or not stem.isascii():
            return cls(stem, "")
        if stem.isdigit():
            return cls(stem, rf"(?<!\d{stem})(?!\d)")
        # Looking behind after the stem leaves the pattern a literal start, which is many times faster to find.
        return cls(stem, rf"(?<![a-z]{stem})(?={_ENDING}(?![a-z]))")

    def count(self, lowered: str) -> int:
        count = lowered.count(self.stem)
        return len(re.findall(self.stem + self.edges, lowered)) if count and self.edges else count

    def places(self, text: str) -> Iterator[int]:
        return (match.start() for match in re.finditer(self.stem + self.edges, text, re.I))


@dataclass(frozen=True)
class Query:
    """A sentence's terms. One that `looks_back` asks or refers to the past; any other has to match far better."""

    terms: tuple[Term, ...]
    looks_back: bool

    @property
    def coverage(self) -> float:
        """How much of the terms' worth a passage has to hold."""
        return 0.4 if self.looks_back else 0.85

    @property
    def least_terms(self) -> int:
        return 2 if self.looks_back else 3


def queries_in(request: str) -> list[Query]:
    text = request if len(request) <= 2 * _ENDS else f"{request[:_ENDS]}\n{request[-_ENDS:]}"
    prose = "\n".join(text.split("```")[::2])
    sentences = [sentence for sentence in _SENTENCE.split(prose) if sentence.strip()]
    asking = [sentence for sentence in sentences if _LOOKS_BACK.search(sentence)]
    if asking and len(sentences) <= 2:  # "I need staging. Which port?" is one thought
        asking = [" ".join(sentences), *(sentence for sentence in asking if len(_terms(sentence)) > 1)]
    queries = [Query(_terms(sentence), bool(asking)) for sentence in asking or sentences[:2]]
    return [each for each in dict.fromkeys(queries) if 0 < len(each.terms) <= _MOST_TERMS][-_MOST_QUERIES:]


def _terms(sentence: str) -> tuple[Term, ...]:
    words = (word for word in re.findall(r"\w+", _IDIOM.sub("", sentence)) if not _FILLER.fullmatch(word))
    terms = []
    for word in words:
        is_ordinary = re.fullmatch(r"[A-Za-z][a-z]{4,}", word)  # an identifier is looked for whole
        for stem, whole in terms_of(word).items():
            term = Term.of(stem[:_LONGEST_STEM] if is_ordinary else stem)
            # A short stem takes only a plain ending, so `help` would not find the very word `helpful`.
            terms.append(term if term.count(whole) else Term.of(whole[:_LONGEST_STEM]))
    return tuple(dict.fromkeys(terms))
