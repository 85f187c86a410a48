"""What a model is asked about a chapter, and what is accepted in answer. There is no I/O here."""

import re
from typing import Annotated

import msgspec

from chapters.codec import Json
from chapters.conversation.weight import weigh
from chapters.errors import ChaptersError
from chapters.store.portable import CITATION, Portable
from chapters.window import quoting
from chapters.window.context import TokenCounter
from chapters.window.outline import spread

ANSWER_TOKENS = 300

_SECTION = re.compile(r"^## m\d+ (?=\w+.*\n)", re.M)
_KEYWORD = re.compile(r"[^\s,]+(?: [^\s,]+){0,2}(?<![.:;!?])")
_LEAST = 40  # tokens of a message that are worth showing
_QUESTION = """Above is part of a programming session. Describe it in JSON, for an index:
"title": what was worked on, in under ten words.
"summary": what was done and how it ended, in one or two sentences.
"topics": up to five keywords."""


class _Answer(msgspec.Struct, forbid_unknown_fields=True):
    title: Annotated[str, msgspec.Meta(min_length=4, max_length=80)]
    summary: Annotated[str, msgspec.Meta(min_length=10, max_length=400)]
    topics: Annotated[
        list[Annotated[str, msgspec.Meta(min_length=2, max_length=32)]], msgspec.Meta(min_length=1, max_length=5)
    ]


def request(chapter: Portable, model: str, tokens: int) -> Json:
    """Return the request that asks a model for a chapter's labels.

    It has no system prompt: llama.cpp gives a request the slot, and so the cache, of one that begins as it does.
    """
    schema = msgspec.json.schema(_Answer)["$defs"]["_Answer"]
    return {
        "model": model,
        "messages": [{"role": "user", "content": f"{quoting.fenced(_preview(chapter, tokens))}\n\n{_QUESTION}"}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "labels", "schema": schema}},
        "max_tokens": ANSWER_TOKENS,
        "temperature": 0,
        "stream": True,
    }


def accepted(answer: str, chapter: Portable) -> Json:
    """The labels in an answer. The schema is checked again, since not every server enforces it."""
    try:
        found = msgspec.json.decode(answer.encode(errors="replace"), type=_Answer)
    except msgspec.DecodeError as error:
        raise ChaptersError(f"The answer does not fit the schema: {str(error)[:100]}.") from error
    title, summary, *topics = (plain(text) for text in (found.title, found.summary, *found.topics))
    text = " ".join([chapter.body, *chapter.artifacts.values()]).lower()
    if not any(word[:5] in text for word in re.findall(r"[a-z]{4,}|[^\W\x00-\x7f]{2}", title.lower())):
        raise ChaptersError("The title shares no word with the chapter.")
    # A small model writes the beginnings of sentences as topics. With no real one, the computed topics stay.
    keywords = list(dict.fromkeys(topic.lower() for topic in topics if _KEYWORD.fullmatch(topic)))
    return {"title": title, "summary": summary} | ({"topics": keywords} if keywords else {})


def _preview(chapter: Portable, tokens: int) -> str:
    """Shorten a chapter to `tokens`. A user's message gets a triple share, since it says most about the work."""
    body = CITATION.sub(lambda cited: f"({cited[1]})\n{chapter.artifacts[cited[2]][:2000]}", chapter.body)
    sections = spread(_SECTION.split(body)[1:], tokens // _LEAST)
    messages = [(section.split(maxsplit=1)[0], section.partition("\n")[2]) for section in sections]
    share = tokens // max(1, sum(3 if role == "user" else 1 for role, _ in messages))
    lines = []
    for role, text in messages:
        words = quoting.inline(text[:8000].replace("```", ""))
        shown = TokenCounter().clip(words, share * (3 if role == "user" else 1) - weigh(role) - 3)
        lines.append(f"{role}: {shown}{'…' * (shown != words)}")
    return "\n".join(lines)


def plain(text: str) -> str:
    """Return a model's words as one line of printable characters."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())
