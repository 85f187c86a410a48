"""Stand-ins for text that is stored and not shown. A good one makes a second call needless."""

from dataclasses import replace
from itertools import islice

from chapters.conversation import habits
from chapters.conversation.activity import error_lines
from chapters.conversation.message import Message
from chapters.window import fitting, meter, wording
from chapters.window.context import Context
from chapters.window.outline import is_source_code, outline, spread
from chapters.window.terminal import without_terminal_noise
from chapters.window.view import Artifact, Entry, Form, View

SMALLEST_STUB = 70


def deferred(number: int, message: Message, tokens: int, context: Context) -> Entry:
    """The message in about `tokens`, with whatever is too long for that stored as artifacts.

    Its calls stay whole, since a model that is shown a marker in a call of its own goes on to write one.
    """
    counter = context.counter
    kept = message.media[: max(tokens, 0) // max(counter.image_tokens, 1)]
    left_out = message.media[len(kept) :]
    artifacts = [Artifact(number, media) for media in left_out]
    handles = [f"{media.handle()} is too large for the window, and is not shown." for media in left_out]
    each = tokens - counter.image_tokens * len(kept)

    def shrink(text: str, ref: str = "") -> str:
        if counter.text(text) <= max(each, SMALLEST_STUB):
            return text
        artifacts.append(artifact := Artifact(number, text))
        size = each if fitting.is_users(context.messages[number - 1]) else context.settings.stub_tokens
        return stub(artifact, ref or artifact.id, min(each, size), context)

    is_own_text = message.text == context.messages[number - 1].text
    shown = message.but(
        text="\n".join([shrink(message.text, f"m{number}" if is_own_text else ""), *handles]),
        reasoning=message.reasoning
        if counter.text(message.reasoning) <= tokens // 4
        else wording.REASONING_STORED.format(number=number),
        media=kept,
    )
    return Entry(number, Form.STUB, shown, artifacts=tuple(artifacts))


def deferrals(view: View, after: int, context: Context) -> list[tuple[int, int, int]]:
    """Each deferred message past number `after`: its number, its size, and the size of its stub."""
    stubs = (entry for entry in view.entries if entry.form is Form.STUB and entry.number > after)
    return [
        (one.number, context.counter.message(context.messages[one.number - 1]), context.size([one])) for one in stubs
    ]


def stub(artifact: Artifact, ref: str, tokens: int, context: Context) -> str:
    """Size and reference, then the first lines, the errors, an outline and the last lines."""
    text, counter = str(artifact.content), context.counter
    lines = text.count("\n") + 1
    how = context.how_to_read(ref, f"1-{min(lines, 100)}")
    more = (
        f"Read lines with {how}, or search it with query." if context.has_tool else f"For more, write the line: {how}"
    )
    size = f"{lines:,} lines, {len(text):,} characters" + ("" if ref == artifact.id else f", artifact {artifact.id}")
    head = wording.STORED.format(ref=ref, size=size + context.file(artifact.path), how=more)
    tokens -= counter.text(head) + 15
    if habits.request_in(context.messages[artifact.number - 1]):
        tokens = max(tokens, 60)  # what the user wants is at one end or the other
    if tokens < 20:
        return head
    is_code = is_source_code(text)
    marks = outline(text, ref, int(tokens * (0.8 if is_code else 0.6)), counter)
    failures = () if is_code else islice(error_lines(text), 1000)  # code only speaks of errors
    found = [f"{number}: {line[:200]}" for number, line in failures]
    errors = counter.take(map(without_terminal_noise, spread(found, 8)), tokens // (8 if marks else 3))
    middle = _titled(f"Errors ({len(errors)} of {len(found)})", errors) + marks
    start, end = ends(text, tokens - counter.text("\n".join(middle)), context)
    return "\n".join([head, start, "[…]", *middle, "[Last lines]", end])


def with_note(view: View, note: str, context: Context) -> View:
    """The view with `note` in its newest message; a note too large for the room is deferred like any other text."""
    if not note:
        return view
    if view.gauge.entries == len(view.entries):
        view = meter.unanchored(view)
    if context.counter.text(note) <= (tokens := int(context.budget.room * 0.45)):
        return view.noting(note)
    # A hidden round has the number of a reply that the history does not hold yet.
    artifact = Artifact(min(view.entries[-1].number, len(context.messages)), note)
    return view.noting(stub(artifact, artifact.id, tokens // 2, context), artifact)


def with_note_refitted(view: View, context: Context) -> View:
    """The newest message's note outlasts any continuation, and may have been written for a larger room."""
    if not (view.entries and (note := view.entries[-1].note)):
        return view
    return with_note(replace(view, entries=(*view.entries[:-1], replace(view.entries[-1], note=""))), note, context)


def ends(text: str, tokens: int, context: Context) -> tuple[str, str]:
    """The two ends of a text in `tokens` together, cut between lines unless a line is too long."""
    reach = tokens * 10
    start = context.counter.clip(without_terminal_noise(text[:reach]), tokens // 2)
    end = context.counter.clip(without_terminal_noise(text[len(start) :][-reach:]), tokens // 2, keep="end")
    whole_start, whole_end = start.rpartition("\n")[0], end.partition("\n")[2]
    return (
        whole_start if 2 * len(whole_start) > len(start) else start,
        whole_end if 2 * len(whole_end) > len(end) else end,
    )


def _titled(title: str, lines: list[str]) -> list[str]:
    return [f"[{title}]", *lines] if lines else []
