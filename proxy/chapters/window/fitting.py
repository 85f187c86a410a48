"""What the user sends goes whole whenever the server would take it. The reserve for the reply gives way to it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from chapters.conversation import activity, habits
from chapters.conversation.message import Message
from chapters.window.budget import Budget
from chapters.window.context import Context
from chapters.window.meter import Size
from chapters.window.view import Form, Gauge, View

_SHORTEST_REPLY = 256  # tokens that are kept for a reply, unless the harness asks for fewer
_EDGE = 24  # tokens between the end of a reply and the window's
_TOC, _TOC_SHARE = 600, 0.9  # a continuation needs these tokens, and leaves this share of the room to the newest step
_CHEAPEST_PICTURE = 64
_LEAST_OF_ESTIMATE = 0.5


@dataclass(frozen=True)
class Claim:
    """The `room` that a request needs to go whole, and the `reply` that it must leave room for."""

    room: int = 0
    reply: int = 0


def yielded(budget: Budget, claim: Claim, output_limit: int | None) -> Budget:
    """The budget with no more in reserve than the harness can use, nor than the claim leaves."""
    reserve = min(budget.reserve, max(claim.reply, budget.window - budget.header - claim.room))
    return replace(budget, reserve=min(reserve, output_limit + _EDGE) if output_limit else reserve)


def most_whole(budget: Budget) -> int:
    """The most tokens that the user can send at once."""
    return budget.window - budget.header - min(budget.reserve, _SHORTEST_REPLY)


def claim_of(view: View, size: Size, is_first_seen: bool, context: Context) -> Claim:
    """What to ask of the reserve for a view that is too large. `context` has the usual budget."""
    budget, messages = context.budget, context.messages
    taken, sizes = size.ceiling - budget.header, _users_sizes(view, context)
    is_one_shot = is_first_seen and 2 * sum(sizes.values()) >= taken and not any(map(habits.is_output, messages))
    if is_one_shot and taken <= most_whole(budget):
        return Claim(taken, _SHORTEST_REPLY)
    if holds_document(view, context) and budget.window - size.ceiling >= max(budget.reserve // 2, view.gauge.reply):
        return Claim(taken, _SHORTEST_REPLY)
    reply = activity.newest_reply(messages)
    newest = sum(tokens for number, tokens in sizes.items() if number > reply)
    if 2 * newest < budget.room:
        return Claim()
    answered = context.counter.message(messages[reply - 1]) if reply else 0
    return Claim(min(taken, round((newest + answered + _TOC) / _TOC_SHARE)), _SHORTEST_REPLY)


def holds_document(view: View, context: Context) -> bool:
    """Whether a view is mostly one message of the user's, in a conversation with no tool that could get it back."""
    largest = 0 if context.has_tool else max(_users_sizes(view, context).values(), default=0)
    return 2 * largest >= context.budget.room and not any(map(habits.is_output, context.messages))


def _users_sizes(view: View, context: Context) -> dict[int, int]:
    whole = (entry for entry in view.entries if entry.form is Form.WHOLE)
    return {entry.number: context.size([entry]) for entry in whole if is_users(context.messages[entry.number - 1])}


def without_caution(size: Size, budget: Budget) -> Size:
    """An estimated size, taken at its word if only its margin of error keeps it out. The server will say."""
    return replace(size, ceiling=min(size.ceiling, budget.limit)) if size.tokens <= budget.limit else size


def hopeful(view: View, can_count: bool, context: Context) -> Gauge:
    """The view's gauge, with costs just low enough for what the user has newly sent to fit, if those are plausible.

    Only the server knows what a picture costs, or any text if it has no tokenizer to ask.
    """
    counter, budget, gauge = context.counter, context.budget, view.gauge
    sent = list(_users_newest(view.length + 1, context))
    pictures = sum(len(message.media) for message in sent)
    text = sum(map(counter.message, sent)) - pictures * counter.image_tokens
    if pictures:
        costs = ((int(room * _TOC_SHARE) - _TOC - text) // pictures for room in (budget.room, most_whole(budget)))
        cost = next((cost for cost in costs if cost >= _CHEAPEST_PICTURE), counter.image_tokens)
        return replace(gauge, picture=cost) if cost < counter.image_tokens else gauge
    share = (most_whole(budget) - _EDGE) / max(text, 1)
    is_untried = not (can_count or view.entries)  # after a reply, its usage has corrected the estimate
    return replace(gauge, scale=gauge.scale * share) if is_untried and _LEAST_OF_ESTIMATE <= share < 1 else gauge


def is_users(message: Message) -> bool:
    """Whether a message is what the user sent, or the harness for them. No call can fetch that again."""
    return bool(habits.request_in(message)) or not (message.role == "assistant" or habits.is_output(message))


def _users_newest(first: int, context: Context) -> Iterator[Message]:
    start = max(first - 1, activity.newest_reply(context.messages))
    return filter(is_users, context.messages[start:])
