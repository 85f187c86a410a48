"""Stand-ins for text that is stored and not shown. A good one makes a second call needless."""

from dataclasses import replace
from itertools import islice

from chapters.codec import map_strings
from chapters.conversation import habits
from chapters.conversation.activity import error_lines
from chapters.conversation.message import Message, ToolCall
from chapters.window import meter
from chapters.window.context import Context
from chapters.window.outline import outline, spread
from chapters.window.tidy import without_terminal_noise
from chapters.window.view import Artifact, Entry, Form, View

SMALLEST_STUB = 70
_SHORTEST_PREVIEW = 24


def deferred(number: int, message: Message, tokens: int, context: Context) -> Entry:
    """The message in about `tokens`, with whatever is too long for that stored as artifacts."""
    counter = context.counter
    kept = message.media[: max(tokens, 0) // max(counter.image_tokens, 1)]
    left_out = message.media[len(kept) :]
    artifacts = [Artifact(number, media) for media in left_out]
    handles = [f"{media.handle()} is too large for the window, and is not shown." for media in left_out]
    texts = [message.text, *(text for call in message.calls for text in _strings(call.values))]
    each = _fair_share([counter.text(text) for text in texts], tokens - counter.image_tokens * len(kept))

    def shrink(text: str, ref: str = "") -> str:
        if counter.text(text) <= max(each, SMALLEST_STUB):
            return text
        artifacts.append(artifact := Artifact(number, text))
        size = each if message.in_user_role and not habits.is_output(message) else context.settings.stub_tokens
        return stub(artifact, ref or artifact.id, min(each, size), context)

    def shrink_call(call: ToolCall) -> ToolCall:
        shrunk = call.with_values(map_strings(call.values or {}, shrink))
        # Names and escapes take a stub a little past its share, which is no reason to hide the other arguments.
        if counter.text(shrunk.arguments) <= max(tokens * 3 // 2, 2 * SMALLEST_STUB):
            return shrunk
        return call.with_values({"arguments": shrink(call.arguments)})  # many small values, and no large one

    is_own_text = message.text == context.messages[number - 1].text
    shown = message.but(
        text="\n".join([shrink(message.text, f"m{number}" if is_own_text else ""), *handles]),
        calls=tuple(map(shrink_call, message.calls)),
        reasoning=message.reasoning if counter.text(message.reasoning) <= tokens // 4 else f"[stored in m{number}]",
        media=kept,
    )
    return Entry(number, Form.STUB, shown, artifacts=tuple(artifacts))


def stub(artifact: Artifact, ref: str, tokens: int, context: Context) -> str:
    """Size and reference, then the first lines, the errors, an outline and the last lines."""
    text, counter = str(artifact.content), context.counter
    lines = text.count("\n") + 1
    how = context.how_to_read(ref, f"1-{min(lines, 100)}")
    more = (
        f"Read lines with {how}, or search it with query." if context.has_tool else f"For more, write the line: {how}"
    )
    head = (
        f"[Stored as {ref}, shown in part: {lines:,} lines, {len(text):,} characters"
        f"{'' if ref == artifact.id else f', artifact {artifact.id}'}{context.file(artifact.path)}. {more}]"
    )
    tokens -= counter.text(head) + 15
    if habits.request_in(context.messages[artifact.number - 1]):
        tokens = max(tokens, 60)  # what the user wants is at one end or the other
    if tokens < 20:
        return head
    marks = outline(text)
    found = [f"{number}: {line[:200]}" for number, line in islice(error_lines(text), 1000)]
    errors = counter.take(map(without_terminal_noise, spread(found, 8)), tokens // (8 if marks else 3))
    marks = counter.take(spread(marks, max(1, tokens // 25)), tokens * 3 // 5)
    middle = _titled(f"Errors ({len(errors)} of {len(found)})", errors) + _titled("Outline", marks)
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
    artifact = Artifact(view.entries[-1].number, note)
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


def preview(number: int, message: Message, tokens: int, context: Context) -> Entry:
    """An older message of the tail: enough to follow the work, with each of its texts cut to `tokens`."""
    tokens = max(tokens, _SHORTEST_PREVIEW)

    def shorten(text: str) -> str:
        if context.counter.text(text) <= tokens + 10:
            return text
        return f"{without_terminal_noise(context.counter.clip(text, tokens))}[… rest in m{number}]"

    text = message.text if habits.request_in(message) else shorten(message.text)
    shown = message.but(
        text="\n".join([text, *(media.handle() for media in message.media)]),
        calls=tuple(call.with_values(map_strings(call.valid_values, shorten)) for call in message.calls),
        reasoning="",
        media=(),
    )
    return Entry(number, Form.PREVIEW, shown, artifacts=tuple(Artifact(number, media) for media in message.media))


def _fair_share(sizes: list[int], total: int) -> int:
    """The level at which to cut the largest sizes so that all add up to `total`."""
    for index, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - index) > total:
            return total // (len(sizes) - index)
        total -= size
    return max(sizes)


def _titled(title: str, lines: list[str]) -> list[str]:
    return [f"[{title}]", *lines] if lines else []


def _strings(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _strings(item)]
    return [value] if isinstance(value, str) else []
