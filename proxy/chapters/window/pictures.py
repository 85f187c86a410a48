"""What pictures cost, and how many a prompt may hold. Both are learnt from the server."""

from collections.abc import Iterable
from dataclasses import replace

from chapters.conversation.message import Media, Message
from chapters.window import meter, wording
from chapters.window.context import Context
from chapters.window.meter import Size
from chapters.window.view import Artifact, Form, View

_COSTS = 16, 32_768


def with_cost(view: View, tokens: int) -> View:
    return replace(view, gauge=replace(view.gauge, picture=tokens))


def learnt(view: View, size: Size, reported: int, context: Context) -> View:
    """The view with the cost of a picture that explains why the server `reported` another size than was expected."""
    pictures = sum(len(message.media) for message in view.messages(context.messages, context.attached))
    assumed = context.counter.image_tokens
    if not pictures:
        return view
    cost = min(max(assumed + round((reported - size.tokens) / pictures), _COSTS[0]), _COSTS[1])
    is_mostly_text = size.guessed > 4 * pictures * max(cost, assumed)  # the error may then be the text's
    return view if is_mostly_text else with_cost(view, cost)


def doubted(view: View, context: Context) -> View:
    """The view without a low cost that was learnt, for a server that keeps refusing it. Usage will teach it again."""
    return with_cost(view, 0) if view.gauge.picture < context.settings.image_tokens else view


def count(messages: Iterable[Message]) -> int:
    return sum(_is_picture(media) for message in messages for media in message.media)


def newest_only(view: View, most: int, context: Context) -> View:
    """The view with its newest `most` pictures. Each older one is stored, and named where it stood."""
    excess = count(view.messages(context.messages, context.attached)) - most
    if excess <= 0:
        return view
    entries = list(view.entries)
    for index, entry in enumerate(entries):
        message = entry.shown or context.messages[entry.number - 1]
        leaving = [media for media in message.media if _is_picture(media)][:excess]
        if not leaving:
            continue
        excess -= len(leaving)
        handles = (wording.OLDER_PICTURE.format(handle=media.handle(), most=most) for media in leaving)
        kept = tuple(media for media in message.media if not any(media is gone for gone in leaving))
        entries[index] = replace(
            entry,
            form=Form.PREVIEW if entry.form in (Form.WHOLE, Form.TIDIED) else entry.form,
            shown=message.but(text="\n".join(filter(None, [message.text, *handles])), media=kept),
            artifacts=entry.artifacts + tuple(Artifact(entry.number, media) for media in leaving),
        )
    return meter.unanchored(replace(view, entries=tuple(entries)))


def _is_picture(media: Media) -> bool:
    return media.mime.startswith("image")
