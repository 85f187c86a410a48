"""Clients that do more than append. Each takes the messages after the system prompt, and returns what it sends."""

from collections.abc import Callable

from tests.support.chat import system, user
from tests.support.template import Json

Habit = Callable[[list[Json]], list[Json]]

NOTE = "[Write in the present tense.]"
CLEARED = "(output hidden to save room)"


def words_of(message: Json) -> str:
    content = message.get("content") or ""
    return content[0]["text"] if isinstance(content, list) else content


def with_text(message: Json, text: str) -> Json:
    """The message with another text, and the same images."""
    if isinstance(message["content"], list):
        return message | {"content": [{"type": "text", "text": text}, *message["content"][1:]]}
    return message | {"content": text}


def appending(messages: list[Json]) -> list[Json]:
    return messages


def counting_steps(messages: list[Json]) -> list[Json]:
    first, *rest = messages
    return [with_text(first, f"{words_of(first)}\nThis is step {len(messages)}."), *rest]


def stamping_the_newest(messages: list[Json]) -> list[Json]:
    *rest, last = messages
    return [*rest, with_text(last, f"{words_of(last)}\n<open-tabs>tab{len(messages)}.py</open-tabs>")]


def ending_on_its_state(messages: list[Json]) -> list[Json]:
    return [*messages, user(f"The page is now /orders/{len(messages)}.")]


def noting_at_depth_four(messages: list[Json], note: Callable[[str], Json] = system) -> list[Json]:
    at = max(1, len(messages) - 4)
    while at < len(messages) and messages[at]["role"] == "tool":  # nothing may come between a call and its result
        at += 1
    return [*messages[:at], note(NOTE), *messages[at:]]


def noting_as_the_user(messages: list[Json]) -> list[Json]:
    return noting_at_depth_four(messages, user)


def blanking_old_results(messages: list[Json]) -> list[Json]:
    old = _replies(messages)[-3:][:1] or [0]
    return [
        one | {"content": CLEARED} if at < old[0] and one["role"] == "tool" else one for at, one in enumerate(messages)
    ]


def keeping_the_last(steps: int) -> Habit:
    """A client that sends its first message, and then only this many of the latest replies with what follows them."""

    def kept(messages: list[Json]) -> list[Json]:
        replies = _replies(messages)
        return [messages[0], *messages[replies[-steps] :]] if len(replies) > steps else messages

    return kept


def doing_it_all(messages: list[Json]) -> list[Json]:
    shortened = blanking_old_results(keeping_the_last(12)(messages))
    return noting_at_depth_four(counting_steps(stamping_the_newest(shortened)))


HABITS: dict[str, Habit] = {
    "counter": counting_steps,
    "metadata": stamping_the_newest,
    "state": ending_on_its_state,
    "note": noting_at_depth_four,
    "user's note": noting_as_the_user,
    "blanks": blanking_old_results,
    "last 3": keeping_the_last(3),
    "last 30": keeping_the_last(30),
    "all": doing_it_all,
}


def _replies(messages: list[Json]) -> list[int]:
    return [at for at, message in enumerate(messages) if message["role"] == "assistant"]
