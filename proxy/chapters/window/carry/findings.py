"""The model's own findings, decisions and reports, in its words.

Most of what an agent says only announces its next call. Such a sentence is known by its place, just before the call,
and by opening as this model's other announcements do. That needs no list of phrases, and so works in any language.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from chapters.conversation import activity, habits
from chapters.conversation.message import Message
from chapters.window import quoting
from chapters.window.carry.text import names_in, sentences_of, words_of
from chapters.window.carry.work import Work

_HALF_LIFE = 250  # messages
_SHORTEST, _LONGEST = 4, 120  # in words
_LEAST_WORTH = 0.33
_STOCK = 3  # announcements that must share an opening to make it a stock phrase
_LINE = 5  # tokens that lead a reply's line

# What a sentence's worth is multiplied by.
_BEFORE_A_CALL, _INTRODUCES, _STOCK_OPENING = 0.7, 0.6, 0.25
_AFTER_A_FAILURE, _SPECIFIC, _REASONING = 1.5, 1.3, 0.45
_OPENS_A_REPORT, _REPORTED_SINCE = 1.6, 0.75
_SLIGHT = 0.6
_EACH_PLACE_DOWN = 0.88
_CALL_MARKUP = re.compile(r"^\s*(?:<(?!/?think)\w|\{)", re.M)
_MARKUP = re.compile(r"^(?:#+|[-*]|\d+\.) +")


@dataclass(frozen=True)
class Sentence:
    """The sentence at `place` in reply `number`. One that `leads_in` is the last before a call."""

    number: int
    place: int
    text: str
    words: tuple[str, ...]
    leads_in: bool
    in_reasoning: bool


def ranked(work: Work) -> list[Sentence]:
    """The sentences that say something, the most valuable first. Of two that say the same, the later stands."""
    sentences = [sentence for number, message in work.numbered() for sentence in _sentences(number, message)]
    stock = _stock_openings(sentences)
    failures = {use.reply for use in work.uses if use.failed}
    replies = [number for number, message in work.numbered() if message.from_model]
    after_failure = {later for earlier, later in pairwise(replies) if earlier in failures}
    reports = [number for number in replies if _is_report(number, work)]

    distinct = {sentence.words: sentence for sentence in sentences if _SHORTEST <= len(sentence.words) <= _LONGEST}
    worths = {each: _worth(each, stock, each.number in after_failure, reports) for each in distinct.values()}
    spoken = {each.number for each, worth in worths.items() if worth >= _BEFORE_A_CALL and not each.in_reasoning}
    kept = [each for each, worth in worths.items() if worth >= _LEAST_WORTH]
    kept = [each for each in kept if not (each.in_reasoning and each.number in spoken)]
    return sorted(kept, key=lambda each: -worths[each] * work.recency(each.number, _HALF_LIFE) / len(each.words) ** 0.2)


def written(sentences: list[Sentence], shown: Collection[int], tokens: int, work: Work) -> str:
    """As many of the `sentences` as fit, a line for each reply. The words of the replies in `shown` are in view."""
    chosen: list[Sentence] = []
    numbers: set[int] = set()
    for sentence in sentences:
        size = work.counter.text(sentence.text) + (1 if sentence.number in numbers else _LINE)
        if size <= tokens and (sentence.in_reasoning or sentence.number not in shown):
            chosen.append(sentence)
            numbers.add(sentence.number)
            tokens -= size
    chosen.sort(key=lambda each: (each.number, not each.in_reasoning, each.place))
    lines = (f"m{number}: {_joined(list(run))}" for number, run in groupby(chosen, lambda each: each.number))
    return "\n".join(map(quoting.inline, lines))


def _words_in(reply: Message) -> str:
    """A reply's text, without the calls that a text protocol puts after it."""
    is_text_call = activity.calls_of(reply) and not reply.calls
    return _CALL_MARKUP.split(reply.text, maxsplit=1)[0] if is_text_call else reply.text


def _sentences(number: int, message: Message) -> Iterator[Sentence]:
    if not message.from_model:
        return
    acts = bool(activity.calls_of(message))
    for text, in_reasoning in ((message.reasoning, True), (_words_in(message), False)):
        found = list(sentences_of(text))
        for place, sentence in enumerate(found):
            leads_in = acts and place == len(found) - 1
            yield Sentence(number, place, _MARKUP.sub("", sentence), tuple(words_of(sentence)), leads_in, in_reasoning)


def _stock_openings(sentences: Sequence[Sentence]) -> set[tuple[str, ...]]:
    """The first words, and pairs of words, with which this model often announces a call and seldom says more."""
    announcing = Counter(each.words[:length] for each in sentences if each.leads_in for length in (1, 2))
    others = Counter(
        each.words[:length] for each in sentences if not (each.leads_in or each.in_reasoning) for length in (1, 2)
    )
    return {opening for opening, count in announcing.items() if count >= _STOCK and count > 2 * others[opening]}


def _is_report(number: int, work: Work) -> bool:
    """Whether a reply ends a turn, and so sums up the steps before it."""
    following = work.messages[number : number + 1]
    return not activity.calls_of(work.messages[number - 1]) and not any(map(habits.is_output, following))


def _worth(
    sentence: Sentence, stock: Collection[tuple[str, ...]], after_failure: bool, reports: Sequence[int]
) -> float:
    following = bisect_left(reports, sentence.number)
    is_report = following < len(reports) and reports[following] == sentence.number
    is_specific = "`" in sentence.text or bool(names_in(sentence.text))
    factors = (
        (sentence.leads_in, _BEFORE_A_CALL),
        (sentence.text.endswith((":", "：")), _INTRODUCES),
        (sentence.words[:1] in stock or sentence.words[:2] in stock, _STOCK_OPENING),
        (is_report and sentence.place < 3, _OPENS_A_REPORT),
        (following < len(reports) and not is_report, _REPORTED_SINCE),
        (len(sentence.words) < 7 and not is_specific, _SLIGHT),
        (after_failure, _AFTER_A_FAILURE),
        (is_specific, _SPECIFIC),
        (sentence.in_reasoning, _REASONING),
    )
    worth = _EACH_PLACE_DOWN ** min(sentence.place, 10)
    for applies, factor in factors:
        worth *= factor if applies else 1
    return worth


def _joined(sentences: list[Sentence]) -> str:
    text = sentences[0].text
    for before, sentence in pairwise(sentences):
        gap = " " if before.text.endswith(tuple(".!?:。！？：")) else "; "
        text += (gap if sentence.place == before.place + 1 else " … ") + sentence.text
    return text
