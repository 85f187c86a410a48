"""Starting again from a table of contents, when the room is full.

The new view is `header · one user message (the TOC) · a tail that starts at an assistant message`,
which is the one shape that every chat template accepts.
"""

from collections.abc import Sequence
from dataclasses import replace

from chapters.conversation import habits
from chapters.window import meter, toc
from chapters.window.admission import admit_step
from chapters.window.context import Context
from chapters.window.segmentation import new_chapters
from chapters.window.stubs import preview
from chapters.window.view import Chapter, Entry, Form, View
from chapters.window.working_set import files_in_hand

DEEPEST = 4
_DEEPER = 0.6


def continued(view: View, known: Sequence[Chapter], depth: int, context: Context) -> View:
    """`known` are the chapters already written on this path. Each `depth` up to DEEPEST keeps less than the last."""
    messages, settings = context.messages, context.settings
    room = int(context.budget.room * _DEEPER**depth)
    spare = int(room * 0.92) - min(room // 4, 400) - context.counter.text(context.brief.threads + context.brief.handoff)

    unread = _unread_answers(view, spare // 2, context)
    spare -= context.size(unread)
    newest = _newest_step(view, spare, depth, context)
    cut = newest[0].number - 1 if newest else len(messages)
    spare -= context.size(newest)
    kept = toc.kept_messages(cut, spare, context)

    # The rest is optional, and never takes the view past half the room: the next continuation must be far away.
    spare -= context.size(kept)
    index = max(0, min(room // 4, spare + min(room // 4, 400)))
    optional = max(0, spare - room // 2)
    older = _older_steps(view, known, cut, min(settings.tail_tokens, optional // 2), context) if newest else []
    if older:
        cut = older[0].number - 1
        kept = toc.kept_messages(cut, spare + context.size(kept), context)
    files = files_in_hand(newest[0].number if newest else cut + 1, optional // 2, context)

    chapters = new_chapters(known, cut, context)
    table = toc.toc_entry(chapters, cut, kept, files, index, context)
    if not newest and view.entries and view.entries[-1].number == cut:
        table = table.noting(view.entries[-1].note)
    gauge = replace(view.gauge, opening=toc.opening_digest(messages))
    entries = table, *older, *newest, *unread
    return meter.unanchored(replace(view, entries=entries, length=len(messages), chapters=chapters, gauge=gauge))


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


def _older_steps(view: View, known: Sequence[Chapter], cut: int, tokens: int, context: Context) -> list[Entry]:
    """Previews of as many steps before the newest as fit. They are being read again anyway, so shrinking is free."""
    gone = [entry.number for entry in view.entries if entry.form in (Form.TOC, Form.FOLD)]
    tail: list[Entry] = []
    step: list[Entry] = []
    left = tokens
    for number in range(cut, max([1, *gone, *(chapter.last for chapter in known[-1:])]), -1):
        message = context.messages[number - 1]
        if message.omitted:
            continue
        if message.role == "system" or (habits.request_in(message) and left < tokens // 2):
            break  # a turn's boundary is the better place to cut, when one is near
        latest_notice = message.in_user_role and not any(later.in_user_role for later in context.messages[number:])
        step.insert(0, Entry(number) if latest_notice else preview(number, message, tokens // 12, context))
        if (left := left - context.size(step[:1])) < 0:
            break
        if message.from_model:
            tail, step = step + tail, []
    return tail
