"""Signs that a harness has replaced its history with a summary. `store/compactions.py` weighs them."""

import re
from collections.abc import Iterable, Sequence

from chapters.conversation.message import Message
from chapters.harnesses import HARNESSES

_REQUESTS = tuple(text for harness in HARNESSES for text in harness.summary_requests)
_FRAMES = tuple(text for harness in HARNESSES for text in harness.summary_frames)
_WORD = re.compile(r"[^\W\d_]+")
_ALIKE = 0.9  # of their words; a harness renews the date and the state of the repository
_SHORTEST_QUOTE, _LONGEST_QUOTE = 20, 200  # characters


def is_harness_request(text: str) -> bool:
    """Whether a text has the words in which a known harness asks for a summary."""
    return any(request in text for request in _REQUESTS)


def is_framed(messages: Sequence[Message], number: int) -> bool:
    """Whether the summary in message `number` comes with the words in which a known harness hands one over."""
    message = messages[number - 1]
    frame = messages[number - 2] if message.from_model and number > 1 else message
    return any(text in frame.text for text in _FRAMES)


def kept_result(messages: Sequence[Message], number: int) -> int | None:
    """The number of the first tool result after the summary in message `number`. No paste comes in that role."""
    return next((later for later in range(number + 1, len(messages) + 1) if messages[later - 1].call_id), None)


def is_same_agent(system_prompt: str, other: str) -> bool:
    words, others = set(_WORD.findall(system_prompt)), set(_WORD.findall(other))
    return len(words & others) >= _ALIKE * max(len(words), len(others))


def quotes(text: str, messages: Iterable[Message]) -> bool:
    """Whether a text holds the start of one of these messages, as a history that was flattened does."""
    starts = (message.text.strip()[:_LONGEST_QUOTE] for message in messages)
    return any(len(start) >= _SHORTEST_QUOTE and start in text for start in starts)
