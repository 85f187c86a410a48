"""Folding a thread's messages out of the view. Instructions and rules that arrived with them stay in it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from chapters.conversation.commands import instructions_in
from chapters.conversation.message import Message
from chapters.features.steering.state import Fold
from chapters.window.context import Context
from chapters.window.folding import folded
from chapters.window.view import Entry, Form, View


def applied(view: View, fold: Fold, context: Context) -> View:
    messages = context.messages
    for first, last in fold.ranges:
        taken = text_within(view, first, last, messages)
        view = folded(view, first, last, f"thread {fold.thread}", context)
        left = _text(view.entries, messages)
        standing = [*((block, block) for _, block in instructions_in(messages[:last])), *fold.standing]
        kept = dict.fromkeys(text for mark, text in standing if text and mark in taken and text not in left)
        if kept:
            view = _beside_reference(view, last, "\n\n".join(kept), messages)
    return view


def text_within(view: View, first: int, last: int, messages: Sequence[Message]) -> str:
    """Return the text that folding this range would take out of the view."""
    return _text(
        (each for each in view.entries if first <= each.number <= last and each.form is not Form.TOC), messages
    )


def _text(entries: Iterable[Entry], messages: Sequence[Message]) -> str:
    return "\n".join(entry.message(messages).text for entry in entries)


def _beside_reference(view: View, last: int, note: str, messages: Sequence[Message]) -> View:
    """Add the note to the newest entry, up to message `last`, that is not the model's."""
    entries = list(view.entries)
    able = (at for at, each in enumerate(entries) if each.number <= last and each.message(messages).role != "assistant")
    at = max(able, default=0)
    entry = entries[at].noting(note)
    # A continuation gives each note back to the message with its number, and a fold's number is only borrowed.
    entries[at] = Entry(entry.number, Form.FOLD, entry.message(messages)) if entry.form is Form.FOLD else entry
    return replace(view, entries=tuple(entries))
