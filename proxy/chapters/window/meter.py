"""How large a view is: the server's last count, plus an estimate of what has been added since."""

from dataclasses import dataclass, replace

from chapters.window.context import Context
from chapters.window.view import View

_SCALES = 0.4, 4.0
_INERTIA = 2000  # weight of evidence at which a new count moves the scale halfway
_CAUTION = 0.25  # how far an estimate is taken to be out, when no tokenizer can say


@dataclass(frozen=True)
class Size:
    """`tokens` is the best figure and `ceiling` the most that it can be. `guessed` of the tokens are estimated."""

    tokens: int
    ceiling: int
    guessed: int

    def cautious(self) -> "Size":
        """For when nothing can count: a ceiling of a token a byte would waste most of the window."""
        return replace(self, ceiling=min(self.ceiling, self.tokens + round(self.guessed * _CAUTION)))


def measure(view: View, context: Context) -> Size:
    gauge, counter = view.gauge, context.counter
    fresh = [entry.message(context.messages) for entry in view.entries[gauge.entries :]]
    changed = round(drift(view, context) * gauge.scale)
    added = sum(map(counter.message, fresh))
    most = sum(message.ceiling + counter.image_tokens * len(message.media) for message in fresh)
    return Size(
        gauge.tokens + changed + added, gauge.tokens + 4 * abs(changed) + max(most, added), abs(changed) + added
    )


def drift(view: View, context: Context) -> int:
    """The change in weight of the counted part: a new header, other attachments, a reminder that moved."""
    return _weight(view, context, view.gauge.entries) - view.gauge.weight


def anchor(view: View, context: Context, tokens: int) -> View:
    """The view, now known to be `tokens` long, with its scale corrected by the difference."""
    gauge, weight = view.gauge, _weight(view, context, len(view.entries))
    scale, added = gauge.scale, weight - gauge.weight
    if added > 0 and tokens > gauge.tokens:
        seen = min(max((tokens - gauge.tokens) / added, _SCALES[0]), _SCALES[1])
        scale += (seen - scale) * added / (added + _INERTIA)
    return replace(view, gauge=replace(gauge, tokens=tokens, weight=weight, entries=len(view.entries), scale=scale))


def unanchored(view: View) -> View:
    """The view without its count, for when the counted entries are gone. What the count taught stays."""
    return replace(view, gauge=replace(view.gauge, tokens=0, weight=0, entries=0))


def _weight(view: View, context: Context, entries: int) -> int:
    history, image_tokens = context.messages, context.counter.image_tokens
    shown = [entry.message(history) for entry in view.entries[:entries]] + [message for _, message in context.attached]
    return view.header.weight + sum([message.weight + image_tokens * len(message.media) for message in shown])
