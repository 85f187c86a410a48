"""Showing what a model wrote about an image, where the image itself is not shown."""

import json
from collections.abc import Collection, Mapping

from chapters.conversation import habits
from chapters.conversation.message import Media, Message
from chapters.window import quoting, wording
from chapters.window.context import Context

# The caption of each image that has one, by the image's hash.
Captions = Mapping[str, str]

_MOST_LISTED = 8


def caption(description: str, model: str) -> str:
    """One line that names the model and quotes its words. An image can hold any text, so they are made inert."""
    words = json.dumps(quoting.inline(description), ensure_ascii=False)
    return wording.CAPTION.format(model=quoting.inline(model), words=words)


def handle(media: Media, captions: Captions) -> str:
    """An image's handle, followed by its caption if it has one."""
    return f"{media.handle()} {captions[media.sha]}" if media.sha in captions else media.handle()


def document(message: Message, captions: Captions) -> str:
    """A message's document with each caption on the line of its handle, so that no line's number changes."""
    if not message.media:
        return message.document
    own, rest = message.text, message.document.removeprefix(message.text)
    for media in {media.sha: media for media in message.media}.values():
        rest = rest.replace(media.handle(), handle(media, captions))
    return own + rest


def listed(cut: int, shown: Collection[int], tokens: int, context: Context) -> str:
    """The described images up to message `cut` that fit in `tokens`: the user's before a tool's, and then the newest.

    Messages in `shown` have their images, or their handles, in view already.
    """
    captions, put_down = context.brief.captions, context.brief.put_down
    if not captions:
        return ""
    latest = {
        media.sha: (number, media)
        for number, message in enumerate(context.messages[:cut], 1)
        if not any(first <= number <= last for first, last in put_down)
        for media in message.media
        if media.sha in captions
    }
    images = [(number, media) for number, media in latest.values() if number not in shown]
    images.sort(key=lambda image: (habits.is_output(context.messages[image[0] - 1]), -image[0]))
    lines = [(number, f"m{number}: {handle(media, captions)}") for number, media in images[:_MOST_LISTED]]
    fitting = len(context.counter.take((line for _, line in lines), tokens))
    return "\n".join(line for _, line in sorted(lines[:fitting]))
