"""Starting again from a table of contents, when the room is full.

The new view is `header · one user message (the TOC) · whole steps, each starting at an assistant message`,
which is the one shape that every chat template accepts.
"""

import json
from collections.abc import Sequence
from dataclasses import replace

from chapters.conversation import activity
from chapters.conversation.message import Message, ToolCall
from chapters.window import meter, toc, wording
from chapters.window.admission import admit_step
from chapters.window.carry import selection
from chapters.window.carry.work import Work
from chapters.window.context import Context
from chapters.window.segmentation import new_chapters
from chapters.window.view import Chapter, Entry, Form, View

DEEPEST = 4
_DEEPER = 0.6


def continued(view: View, known: Sequence[Chapter], depth: int, context: Context, asked: bool = False) -> View:
    """The view after a continuation. Each `depth` up to DEEPEST keeps less than the last.

    `known` are the chapters already written on this path. If they were `asked` for, their steps all leave the view.
    """
    messages = context.messages
    room = int(context.budget.room * _DEEPER**depth)
    spare = int(room * 0.92) - min(room // 4, 400) - context.counter.text(context.brief.threads + context.brief.handoff)

    unread = _unread_answers(view, spare // 2, context)
    spare -= context.size(unread)
    newest = _newest_step(view, spare, depth, context)
    cut = newest[0].number - 1 if newest else len(messages)
    spare -= context.size(newest)
    kept = toc.kept_messages(cut, spare, context)
    spare -= context.size(kept)

    work = Work(context, cut + 1, known[-1].last if asked and known else 0)
    index = max(0, min(room // 4, spare + min(room // 4, 400)))
    for_carrying = min(selection.allowance(context, room), max(spare, index // 3))
    carried = selection.choose(work, {entry.number for entry in kept}, for_carrying)
    kept = [entry for entry in kept if entry.number not in carried.trail.numbers]

    chapters = new_chapters(known, cut, context)
    if not newest and depth < DEEPEST and context.has_tool and messages[-1].role == "tool" and carried.last_step:
        newest, carried = _looked_up(carried.last_step, context), replace(carried, last_step="")
    *before, last = toc.toc_entry(chapters, cut, kept, carried, index, context), *carried.trail.entries, *newest
    if not work.has_newest_step and view.entries and view.entries[-1].number == cut:
        last = last.noting(view.entries[-1].note, *view.entries[-1].artifacts)
    gauge = replace(view.gauge, opening=toc.opening_digest(messages))
    entries = *before, last, *unread
    return meter.unanchored(replace(view, entries=entries, length=len(messages), chapters=chapters, gauge=gauge))


def _looked_up(description: str, context: Context) -> list[Entry]:
    """A recall in place of a step that is too large to show. A prompt that ended on the request would restart it."""
    number = len(context.messages)
    span = f"m{activity.newest_reply(context.messages)}-m{number}"
    call = ToolCall(f"m{number:08}", wording.RECALL_TOOL, json.dumps({"ref": span}))  # some templates want 9 characters
    answer = Message("tool", f"{wording.LOOKED_UP}\n{description}", call_id=call.id)
    return [Entry(number, Form.HIDDEN, Message("assistant", calls=(call,))), Entry(number, Form.HIDDEN, answer)]


def _newest_step(view: View, tokens: int, depth: int, context: Context) -> list[Entry]:
    """Admitted afresh, which expands any pointer to text that is leaving. Empty if it cannot be made to fit."""
    messages = context.messages
    first = next((n for n in range(len(messages), 1, -1) if messages[n - 1].from_model), 0)
    if not first or depth == DEEPEST:
        return []
    tokens -= context.size(toc.kept_messages(first - 1, tokens * 2 // 3, context))
    own = [entry for entry in view.entries if entry.number == first and entry.form in (Form.HIDDEN, Form.REPLY)]
    # A reply that recalled beside its real calls: the model has yet to read those answers.
    mixed = own[[entry.form for entry in own].index(Form.REPLY) :] if own and own[-1].form is Form.HIDDEN else []
    mixed = mixed if context.size(mixed) < tokens // 2 else []
    asked_again = tuple(entry for entry in view.entries if entry.form is Form.STUB and entry.number < first)
    start = first + bool(mixed)
    entries = admit_step(
        replace(view, entries=asked_again), start, len(messages), tokens - context.size(mixed), context
    )
    noted = {entry.number: entry for entry in view.entries if entry.note}
    entries = [
        *mixed,
        *(new.noting(old.note, *old.artifacts) if (old := noted.get(new.number)) else new for new in entries),
    ]
    return entries if context.size(entries) <= max(tokens, 0) * 1.05 + 30 else []


def _unread_answers(view: View, tokens: int, context: Context) -> list[Entry]:
    """The hidden rounds of the reply that is under way, as many of the latest as fit."""
    pending = [entry for entry in view.entries if entry.number > len(context.messages)]
    starts = [index for index, entry in enumerate(pending) if entry.shown and entry.shown.from_model]
    fitting = (start for start in starts if context.size(pending[start:]) <= tokens)
    return pending[next(fitting, starts[-1]) :] if starts else []
