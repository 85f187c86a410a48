"""Searching a conversation for its model: whose words count for most, and what would be no answer."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from chapters.conversation import habits
from chapters.conversation.message import Message
from chapters.recall.references import Past
from chapters.search import ranking
from chapters.search.ranking import Hit
from chapters.window.wording import RECALL_LINE

MOST_HITS = 30
# What was said gives reasons and conclusions. Output, and above all a call, shows only what was tried.
_OUTPUT, _CALL = 0.7, 0.6
_LONGEST_QUESTION = 1500  # characters; a longer request holds pasted material, which may have left the view


@dataclass(frozen=True)
class Source:
    """A document that is searched, with the `message` that it is, if it is one."""

    ref: str
    message: Message | None = None

    def __str__(self) -> str:
        return self.ref


Document = tuple[Source, str]


def messages_in(past: Past, first: int = 1, last: int | None = None) -> Iterator[Document]:
    """Yield each message with its text, the newest first."""
    messages = past.history.messages
    for number in range(last or len(messages), first - 1, -1):
        yield Source(f"{past.prefix}m{number}", messages[number - 1]), past.document(number)


def question_in(past: Past) -> str:
    """Return the user's latest words. The model has them in view, and its query is often taken from them."""
    words = next(filter(None, map(habits.request_in, reversed(past.history.messages))), "")
    return words if len(words) <= _LONGEST_QUESTION else ""


def search(documents: Iterable[Document], query: str, question: str) -> list[Hit[Source]]:
    """Return the best lines, but for those that only ask: the `question`, and lines that call for a recall."""
    asked = {line.strip() for line in question.split("\n")}

    def weight(source: Source, number: int, line: str) -> float:
        message = source.message
        if message is None or habits.is_output(message):
            return _OUTPUT
        if line.lstrip(" \t-*$`").startswith(RECALL_LINE) or (message.in_user_role and line.strip() in asked):
            return 0
        return _CALL if number in message.call_lines else 1

    return ranking.search(documents, query, MOST_HITS, weight)


def coverage(hits: list[Hit[Source]], query: str) -> float:
    """Return the largest share of a query's terms that one of the hits holds."""
    terms = ranking.terms_of(query)
    if ranking.is_regex(query) or not terms:
        return bool(hits)
    return max((sum(term in hit.text.lower() for term in terms) / len(terms) for hit in hits), default=0)
