"""Archived text that the proxy attaches to a new user message: what was asked for, or else what clearly matches."""

from collections.abc import Iterator
from dataclasses import replace

from chapters.conversation import habits
from chapters.conversation.message import Message
from chapters.recall import recall_lines
from chapters.recall.references import Past
from chapters.search.passages import Passage, Voice, passages_for
from chapters.window import quoting, wording
from chapters.window.context import Context
from chapters.window.view import Form, View

_MOST = 3
_SHORT = 200  # characters of a request that is said again: a small model carries on from whatever it read last


def excerpts_for(past: Past, view: View, context: Context) -> str:
    """The note for the view's newest message, which is from the user. Empty when nothing matches well."""
    answers = recall_lines.answers(past, context)
    if answers:
        return answers
    note = _matching(view, context)
    if note and context.size(view.entries) + context.counter.text(note) > context.budget.room:
        # The note itself will bring on a continuation, and a better match may be about to leave the view.
        return _matching(replace(view, entries=view.entries[-2:]), context)
    return note


def _matching(view: View, context: Context) -> str:
    counter, request = context.counter, habits.request_in(context.messages[-1])
    closing = f"{wording.END_OF_EXCERPTS}\n{request}" if len(request) <= _SHORT else wording.END_OF_EXCERPTS
    tokens = context.share(context.settings.excerpt_tokens, 0.2) - counter.text(wording.EXCERPTS + closing)
    if tokens <= 0 or not request:
        return ""
    found = passages_for(request, _out_of_view(view, context), lambda passage: _voice(passage, context))
    if not found:
        return ""
    visible = "\n".join(message.document for message in view.messages(context.messages, context.attached))
    chosen: dict[Passage, str] = {}
    for passage in found:
        excerpt = _excerpt(passage, context)
        if len(chosen) == _MOST or passage.text in visible:
            continue
        size = counter.text(excerpt) + 1
        if size <= tokens:
            chosen[passage] = excerpt
            tokens -= size
    return "\n".join([wording.EXCERPTS, *(chosen[passage] for passage in sorted(chosen)), closing]) if chosen else ""


def _out_of_view(view: View, context: Context) -> Iterator[tuple[int, str]]:
    """The earlier messages that the model cannot read whole, the newest first."""
    whole = {entry.number for entry in view.entries if entry.form in (Form.WHOLE, Form.TIDIED, Form.REPLY)}
    for number in range(len(context.messages) - 1, 0, -1):
        if number not in whole:
            yield number, context.messages[number - 1].document


def _voice(passage: Passage, context: Context) -> Voice:
    message = context.messages[passage.number - 1]
    if not message.from_model:
        return Voice.OTHER
    return Voice.CALL if passage.line in message.call_lines else Voice.MODEL


def _excerpt(passage: Passage, context: Context) -> str:
    message = context.messages[passage.number - 1]
    author = _author(passage, message)
    excerpt = f"m{passage.number}:{passage.line} ({author})\n{quoting.quoted(passage.text)}"
    reply = context.messages[passage.number]
    asks = passage.text.endswith(("?", "？")) or (author == "user" and len(reply.text) > len(message.text))
    if asks and message.text.rstrip().endswith(passage.text) and reply.text.strip():
        # The words of a question are seldom repeated in its answer.
        start = context.counter.clip(reply.text, 50)
        return f"{excerpt}\nm{passage.number + 1}:1 (the reply)\n{quoting.quoted(start + '…' * (start != reply.text))}"
    return excerpt


def _author(passage: Passage, message: Message) -> str:
    """Return who wrote a passage. What a harness injected is not put down to the user."""
    if habits.is_output(message):
        return "tool output"
    return "harness" if message.role == "user" and passage.text not in habits.request_in(message) else message.role
