"""Decisions at the window's edge: when to count, what to believe, how much output to allow, and what to do when
the server refuses a prompt all the same.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from chapters.conversation import habits
from chapters.conversation.message import Message
from chapters.errors import ChaptersError
from chapters.window import meter
from chapters.window.admission import result_limit
from chapters.window.budget import Budget
from chapters.window.context import Context
from chapters.window.continuation import DEEPEST
from chapters.window.meter import Size
from chapters.window.view import View

_GUESSED_SHARE = 20  # with at most one token in this many estimated, the meter is right to within 1%
_MARGIN = 16  # tokens between the clamped reply and the window's edge
_TEMPLATE = 200  # tokens that a chat template may add unseen
_LEAST_BELIEVABLE = 0.4  # of the estimate


@dataclass(frozen=True)
class Traits:
    """What the decisions here need to know of a server."""

    can_count: bool
    stops_at_window: bool


def needs_count(size: Size, budget: Budget, exactly: bool = False) -> bool:
    """Whether to ask a tokenizer for a view's size: only when the error in the estimate could matter."""
    if not size.guessed or size.tokens > 3 * budget.window:  # known already, or far too large whatever it is
        return False
    far_from_limit = size.ceiling - size.tokens <= (budget.limit - size.tokens) / 4
    mostly_counted = size.guessed * _GUESSED_SHARE <= size.tokens
    return exactly or not (far_from_limit and mostly_counted)


def is_borderline(message: Message, context: Context) -> bool:
    """Whether a new message's estimate cannot say if it must be deferred."""
    room = context.budget.room
    threshold = result_limit(context) if habits.is_output(message) else room * 0.8
    hopeless = 2 * room if habits.is_output(message) else 3 * context.budget.window
    near = threshold / 2 < context.counter.message(message) < hopeless
    return near and message.ceiling >= threshold and not message.media


def uncounted_steps(view: View, context: Context) -> Sequence[Message]:
    """The messages since the last count, if counting them alone gives the view's size. Otherwise none."""
    fresh = [entry.message(context.messages) for entry in view.entries[view.gauge.entries :]]
    if not (view.gauge.tokens and fresh and fresh[0].from_model) or meter.drift(view, context):
        return ()
    # Templates drop earlier reasoning when a new turn begins, so the old count no longer holds.
    new_turn = any(message.in_user_role for message in fresh)
    if new_turn and any(message.reasoning for message in view.messages(context.messages, context.attached)):
        return ()
    return fresh


def is_believable(reported: int, size: Size, server: Traits) -> bool:
    """Whether a reply's usage is the prompt's size. A server that cannot count may leave out what it had cached."""
    return server.can_count or reported > size.tokens * _LEAST_BELIEVABLE


def was_cut(reported: int, view: View, context: Context) -> bool:
    """Whether a server that cuts prompts has done so: this one grew, perhaps past the window, yet it is smaller."""
    could_overflow = meter.measure(view, context).ceiling > context.budget.window
    return could_overflow and reported <= view.gauge.tokens and bool(uncounted_steps(view, context))


def output_limit(size: Size, budget: Budget, server: Traits, refused_before: bool) -> int:
    """The most that a reply may have. Some servers refuse a prompt plus limit over the window, so where the prompt's
    size is in doubt the limit is lower.
    """
    left = max(1, budget.window - size.ceiling - _MARGIN)
    least = min(left, budget.reserve)
    if refused_before and (size.guessed or not server.stops_at_window):
        return least
    return left if server.can_count else max(least, left - size.guessed - _TEMPLATE)


def depths(shallowest: int) -> range:
    """The depths at which to try a continuation, until one fits."""
    return range(min(shallowest, DEEPEST), DEEPEST + 1)


def require_room_for_reply(size: Size, budget: Budget) -> None:
    """Refuse a view that is too large even after the deepest continuation."""
    if size.ceiling > budget.window - budget.reserve // 2:
        raise ChaptersError(
            f"No room is left for a reply. The window is {budget.window:,} tokens, the system prompt and tools "
            f"take {budget.header:,}, and the shortest table of contents {size.tokens - budget.header:,}. "
            "Start the server with a larger context, or have the harness send a shorter system prompt.",
            code="header_too_large",
        )


@dataclass(frozen=True)
class Refusal:
    """A server's refusal of a prompt as too long, with the `window` and the `prompt` size if it named them.

    `attempt` counts from 0. `asked` is the output limit that went with the prompt, or 0.
    """

    window: int | None
    prompt: int | None
    attempt: int
    asked: int
    window_changed: bool


@dataclass(frozen=True)
class Recovery:
    """What to do about a refusal: take the prompt to be `tokens` long, and continue `always` or only if it is full."""

    tokens: int | None = None
    always: bool = False


def recovery(refusal: Refusal, size: Size, budget: Budget, server: Traits) -> Recovery | None:
    """Either the window is smaller than we thought, or the prompt is larger. None to retry with less output."""
    always = bool(refusal.attempt) or not (refusal.window or refusal.prompt)
    if refusal.prompt or refusal.window_changed:
        return Recovery(refusal.prompt, always)
    if refusal.asked > budget.reserve and not server.stops_at_window:
        return None
    return Recovery(max(size.ceiling * 5 // 4, budget.limit + 1), always)
