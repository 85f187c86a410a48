"""Taking a range of messages out of the view on request, and leaving the rest as it is."""

from dataclasses import replace

from chapters.conversation.message import Message
from chapters.window import meter, wording
from chapters.window.admission import admit_step
from chapters.window.context import Context
from chapters.window.view import Entry, Form, View


def folded(view: View, first: int, last: int, label: str, context: Context) -> View:
    """A reference takes the range's place, in whichever roles keep the turns alternating."""
    inside = [
        at for at, entry in enumerate(view.entries) if first <= entry.number <= last and entry.form is not Form.TOC
    ]
    if not inside or inside[-1] == len(view.entries) - 1:
        return view
    before, after = list(view.entries[: inside[0]]), view.entries[inside[-1] + 1 :]
    how = context.how_to_read(f"m{first}-m{last}")
    reference = wording.PUT_AWAY.format(first=first, last=last, label=label, how=how)

    def role(entry: Entry) -> str:
        return entry.message(context.messages).role

    if not before or role(before[-1]) == "assistant":
        before.append(Entry(last, Form.FOLD, Message("user", reference)))
    else:
        before[-1] = before[-1].noting(reference)
    if role(after[0]) != "assistant":
        before.append(Entry(last, Form.FOLD, Message("assistant", wording.PUT_AWAY_REPLY)))

    for entry in after:
        if entry.form is Form.POINTER:  # what it leaned on may be gone
            rest = replace(view, entries=tuple(before))
            entry = replace(
                admit_step(rest, entry.number, entry.number, context.budget.room, context)[0], note=entry.note
            )
        before.append(entry)
    return meter.unanchored(replace(view, entries=tuple(before)))
