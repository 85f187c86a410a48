"""The passages of a document too large to show that match the question which came with it.

A client that sends one request can never ask for the rest, so the lookup is made for it.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from chapters.conversation import activity, habits
from chapters.search import ranking
from chapters.window import fitting, quoting, wording
from chapters.window.context import Context
from chapters.window.view import View

_ENDS, _REACH = 12, 4000  # sentences and characters at each end of a request in which a question is looked for
_RUN_ON = 80  # characters of a question that runs into the document
_MOST_QUESTIONS = 5
_LONGEST_QUESTION = 300  # characters
_HITS = 12
_AROUND = 300  # characters on each side of a match
_OF_THE_ROOM = 0.35
_QUESTION_MARKS = "?？؟"
_LONG_RUN = re.compile(r"[^\n]{200}[^\s。]{0,60}")
_SENTENCE_END = re.compile(r"\n|(?<=[.?!]) +|(?<=[。？！])")


def passages_beside(view: View, context: Context) -> str:
    """The note for the view's newest message. Empty unless something that the user has just sent is shown in part."""
    start = activity.newest_reply(context.messages)
    sent = {n: one for n, one in enumerate(context.messages[start:], start + 1) if fitting.is_users(one)}
    stored = {one.number for entry in view.entries for one in entry.artifacts if isinstance(one.content, str)}
    documents = {number: message.text for number, message in sent.items() if number in stored}
    if not documents:
        return ""
    requests = sorted(filter(None, map(habits.request_in, sent.values())), key=len)
    questions = _questions(requests)
    visible = "\n".join(entry.message(context.messages).text for entry in view.entries)
    tokens = min(int(context.budget.room * _OF_THE_ROOM), context.budget.room - context.size(view.entries) - 400)

    spans: list[tuple[int, int, int]] = []
    for number, first, last in _matches(documents, questions, visible):
        size = context.counter.text(documents[number][first:last]) + 20
        if size <= tokens:
            spans.append((number, first, last))
            tokens -= size
    quotes = [_quoted(documents[number], number, first, last) for number, first, last in _merged(spans)]
    if not quotes:
        return ""
    # A small model carries on from whatever it read last.
    again = questions[0] if any(mark in questions[0] for mark in _QUESTION_MARKS) else ""
    return "\n".join(filter(None, [wording.PASSAGES, *quotes, wording.END_OF_PASSAGES, again]))


def _questions(requests: Sequence[str]) -> list[str]:
    """What may be the question, the likeliest first. It stands at one end of a request, or is a request of its own."""
    candidates: list[str] = []
    for request in requests:
        starts = [_first_words(line) for line in _SENTENCE_END.split(request[:_REACH])]
        endings = [_last_words(line) for line in reversed(_SENTENCE_END.split(request[-_REACH:]))]
        ends = [[line for line in lines if _has_words(line)][:_ENDS] for lines in (endings, starts)]
        candidates += (line for pair in zip(*ends, strict=False) for line in pair)
    asking = [line for line in candidates if any(mark in line for mark in _QUESTION_MARKS)]
    return list(dict.fromkeys([*asking[:3], *candidates[:4]]))[:_MOST_QUESTIONS]


def _first_words(sentence: str) -> str:
    sentence = sentence.strip()
    return sentence if len(sentence) <= _LONGEST_QUESTION else sentence[:_RUN_ON]


def _last_words(sentence: str) -> str:
    sentence = sentence.strip()
    return sentence if len(sentence) <= _LONGEST_QUESTION else sentence[-_RUN_ON:]


def _has_words(line: str) -> bool:
    is_tag = line.startswith("<") and line.endswith(">") and line.count("<") == 1
    return any(map(str.isalpha, line)) and not is_tag and not ranking.is_regex(line)


def _matches(documents: dict[int, str], questions: Sequence[str], visible: str) -> Iterator[tuple[int, int, int]]:
    """Each question's best match and then its second best, as a message's number and a span of its characters."""
    # A search ranks lines, and a document may have hardly any.
    lines = [(number, _LONG_RUN.sub("\\g<0>\n", text)) for number, text in documents.items()]
    found = (ranking.search(lines, question, _HITS) for question in questions)
    unseen = [[hit for hit in hits if hit.text not in visible] for hits in found]
    for hit in filter(None, (hit for rank in zip_longest(*unseen) for hit in rank)):
        text = documents[hit.source]
        at = max(text.find(hit.text), 0)
        first, last = max(0, at - _AROUND), min(len(text), at + len(hit.text) + _AROUND)
        line_start, line_end = text.find("\n", first, at), text.rfind("\n", at + len(hit.text), last)
        yield hit.source, line_start + 1 if line_start >= 0 else first, line_end if line_end >= 0 else last


def _merged(spans: Sequence[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    merged: list[tuple[int, int, int]] = []
    for number, first, last in sorted(spans):
        if merged and merged[-1][0] == number and first <= merged[-1][2] + 1:
            merged[-1] = number, merged[-1][1], max(last, merged[-1][2])
        else:
            merged.append((number, first, last))
    return merged


def _quoted(text: str, number: int, first: int, last: int) -> str:
    line = text.count("\n", 0, first) + 1
    return f"m{number}:{line}\n{quoting.fenced(quoting.unheaded(text[first:last]))}"
