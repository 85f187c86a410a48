"""Which thread each finished turn belongs to. This follows from the state and the history, so it is never stored."""

import re
from collections.abc import Iterator, Sequence

from chapters.conversation import activity, habits
from chapters.conversation.message import Message
from chapters.features.steering import ranges
from chapters.features.steering.state import State, Thread

NAME = r"[^\W\d_][\w.-]{0,63}"
_TAG = re.compile(rf"^TAG: *({NAME}) *$", re.M)


def finished_turns(messages: Sequence[Message], first: int = 1) -> Iterator[tuple[int, int]]:
    """A turn is finished once the next has begun, or the model has answered with no call."""
    last = 0
    for number, message in enumerate(messages[first - 1 :], first):
        if habits.request_in(message) and last:
            yield first, last
            first, last = number, 0
        elif message.omitted and number == first:
            first += 1
        elif message.from_model or (last and not message.omitted):
            last = number
    if last and messages[last - 1].from_model and not messages[last - 1].calls:
        yield first, last


def settled(state: State, messages: Sequence[Message]) -> State:
    """With the turns that have finished since the last time given to their threads."""
    for first, last in finished_turns(messages, state.settled + 1):
        turn = messages[first - 1 : last]
        tags = [tag for message in turn if message.from_model for tag in _TAG.findall(message.text)]
        if tags:
            thread: Thread | None = state.find(tags[-1]) or Thread(tags[-1])
        else:
            thread = state.find(state.active) or _clear_match(state, turn, messages)
        if thread:
            taken = {number for other in state.threads for number in ranges.numbers(other.ranges)}
            free = set(range(first, last + 1)) - taken
            state = state.with_thread(thread, ranges=ranges.of(ranges.numbers(thread.ranges) | free))
        state = state.but(settled=last)
    return state


def _clear_match(state: State, turn: Sequence[Message], messages: Sequence[Message]) -> Thread | None:
    """A keyword in the request or a file changed counts two, and a file read one. The winner must stand alone."""
    if not state.threads:
        return None
    asked = " ".join(map(habits.request_in, turn)).casefold()
    touched = _files(turn)

    def score(thread: Thread) -> int:
        own = _files([message for first, last in thread.ranges for message in messages[first - 1 : last]])
        words = sum(bool(re.search(rf"(?<![a-z0-9]){re.escape(word.casefold())}", asked)) for word in thread.keywords)
        return 2 * words + sum(1 + changed for path, changed in touched.items() if own.get(path))

    scores = sorted(((score(thread), index) for index, thread in enumerate(state.threads)), reverse=True)
    best, second = scores[0][0], scores[1][0] if len(scores) > 1 else 0
    return state.threads[scores[0][1]] if best >= 2 and best > 2 * second else None


def _files(messages: Sequence[Message]) -> dict[str, bool]:
    """Each file touched, and whether it was changed."""
    actions = sorted((activity.action_of(call) for m in messages for call in m.calls), key=lambda each: each.changes)
    return {path: action.changes for action in actions for path in action.paths}
