"""Recall for a model that has no tools: it writes `::recall m41 120-180`, and the next message has the answer."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from chapters.conversation import habits
from chapters.conversation.message import Message
from chapters.recall import access, ranges
from chapters.recall.references import Past
from chapters.recall.tool import Recall
from chapters.window import quoting, wording
from chapters.window.context import Context
from chapters.window.wording import RECALL_LINE

_MOST = 4
_SMALLEST_ANSWER = 120  # tokens
_FRAME = 40  # tokens that introduce an answer and fence it
# Models dress the line up as code or as an item of a list.
_LINE = re.compile(rf"^[ \t]*(?:[-*$] )?`*{RECALL_LINE}(?![\w-])(.*)", re.M)
_LINES_LABEL = re.compile(r"^lines? ")
# Recall's hints name the tool's arguments, and a model copies them as they stand.
_NAMED = re.compile(r'\b(?:ref|lines|query)="([^"]*)",?')


def answers(past: Past, context: Context) -> str:
    """What the lines in the newest turn ask for. Empty when there are none."""
    asked = {wanted: number for number, text in _newest_words(context.messages) for wanted in _wanted_in(text)}
    if not asked:
        return ""
    tokens = context.share(context.settings.recall_tokens, 0.3)
    count = min(len(asked), _MOST, max(1, tokens // (_SMALLEST_ANSWER + _FRAME)))
    notes = []
    for wanted, number in list(asked.items())[:count]:
        arguments = _arguments(wanted, past)
        # A search stops short of the line that asks for it, which would be its own best match.
        scope = _before(number, past) if arguments.keys() == {"query"} else past
        answer = Recall(scope, context.counter, tokens // count - _FRAME).answer_call(arguments)
        line = quoting.inline(f"{RECALL_LINE} {wanted[:60]}")
        notes.append(f"{wording.LOOKUP_ANSWER.format(line=line)}\n{quoting.fenced(quoting.inert(answer))}")
    if count < len(asked):
        notes.append(wording.MORE_LOOKUPS.format(count=count, asked=len(asked)))
    return "\n".join(notes)


def _newest_words(messages: Sequence[Message]) -> list[tuple[int, str]]:
    """The last reply and what the user has written since. A line in a tool's output asks for nothing."""
    words = []
    for number in range(len(messages), 0, -1):
        message = messages[number - 1]
        words.append((number, message.text if message.from_model else habits.request_in(message)))
        if message.from_model:
            break
    return words[::-1]


def _wanted_in(text: str) -> Iterator[str]:
    for rest in _LINE.findall(text):
        yield _NAMED.sub(r"\1", rest).strip().removesuffix("`.").strip("` ")


def _arguments(wanted: str, past: Past) -> dict[str, str]:
    first, _, rest = wanted.partition(" ")
    if not access.is_reference(past, first):
        return {"query": wanted} if wanted else {}
    lines = _LINES_LABEL.sub("", rest.strip(" ]"))
    is_range = ranges.parse_lines(lines) is not None and "," not in lines  # 1,000 is a number to search for
    return {"ref": first, "lines": lines} if is_range else {"ref": first, "query": rest}


def _before(number: int, past: Past) -> Past:
    history = past.history
    return replace(
        past, history=replace(history, messages=history.messages[: number - 1], keys=history.keys[: number - 1])
    )
