"""The agent's work so far, as calls with their results."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from posixpath import normpath

from chapters.conversation import activity, habits, shell
from chapters.conversation.activity import Action
from chapters.conversation.message import Message, ToolCall
from chapters.window import wording
from chapters.window.context import Context
from chapters.window.stubs import ends

_LOOK_BACK = 1500  # messages; the cost of a continuation must not grow with the history
_LEAST_SHOWN = 30  # tokens
_OPENING = 40  # messages at the start, where the task is usually set, which are looked at however long ago they were


@dataclass(frozen=True, eq=False)
class Use:
    """A call in the message numbered `reply`, and its result, which is message `number`."""

    reply: int
    number: int
    call: ToolCall
    result: Message

    @cached_property
    def action(self) -> Action:
        return activity.action_of(self.call)

    @cached_property
    def applied(self) -> bool | None:
        """For a change to a file: whether it was made, or None if that cannot be told."""
        return activity.was_applied(self.action, self.result)

    @cached_property
    def writes(self) -> shell.Writes:
        """The files that it changed, or may have."""
        if self.action.command:
            return shell.writes_of(self.action.command)
        return shell.Writes(self.action.paths if self.action.changes and self.applied is not False else ())

    @cached_property
    def failure(self) -> str:
        """The line of the result that says that the call failed, if any."""
        return activity.failure_in(self.action, self.result)

    @property
    def failed(self) -> bool:
        return bool(self.failure)


class Work:
    """A history as one continuation sees it. The messages from `newest` on stay in view, and need no carrying.

    Someone has asked for the messages up to `put_away` to leave the view, so they are not its latest steps.
    """

    def __init__(self, context: Context, newest: int, put_away: int = 0) -> None:
        self.put_away = put_away
        self.has_newest_step = newest <= len(context.messages)
        self.context = context
        self.messages = context.messages
        self.counter = context.counter
        self.newest = newest
        self.uses = [use for first, last in self._spans() for use in _uses(self.messages, first, last)]
        self.use_at = {use.number: use for use in self.uses}

    def numbered(self) -> Iterator[tuple[int, Message]]:
        """The messages that may be carried, oldest first."""
        for first, last in self._spans():
            for number in range(first, min(last + 1, self.newest)):
                if self.may_carry(number):
                    yield number, self.messages[number - 1]

    def may_carry(self, number: int) -> bool:
        is_put_down = any(first <= number <= last for first, last in self.context.brief.put_down)
        return not (is_put_down or self.messages[number - 1].omitted)

    def recency(self, number: int, half_life: int) -> float:
        """1 for the newest message, halving every `half_life` messages. A large room remembers for longer."""
        return float(0.5 ** (max(0, self.newest - number) / (half_life * self.context.budget.roominess)))

    def shortened(self, text: str, number: int, tokens: int) -> str:
        """Text of message `number` in about `tokens`: all of it, or else its two ends with a reference between."""
        tokens = max(tokens, _LEAST_SHOWN)
        if self.counter.text(text) <= tokens:
            return text
        start, end = ends(text, tokens - 12, self.context)
        return f"{start}\n{wording.REST.format(number=number)}\n{end}"

    def is_outdated(self, use: Use) -> bool:
        """Whether a result has been overtaken: its file has changed since, or its check has been run again."""
        if use.action.reads:
            later = self._writers.get(_name(use.action.paths[0]), ())
            return any(other.number > use.number and touches(other.writes, use.action.paths[0]) for other in later)
        return use.failed and self._last_runs.get(use.action.command, 0) > use.number

    @cached_property
    def requests(self) -> list[tuple[int, str]]:
        """The user's own words, with their numbers, from the whole history."""
        asked = ((number, habits.request_in(message)) for number, message in enumerate(self.messages, 1))
        return [(number, words) for number, words in asked if words]

    @cached_property
    def _writers(self) -> dict[str, list[Use]]:
        by_name = defaultdict(list)
        for use in self.uses:
            for path in use.writes.paths:
                by_name[_name(path)].append(use)
        return by_name

    @cached_property
    def _last_runs(self) -> dict[str, int]:
        return {use.action.command: use.number for use in self.uses if use.action.command}

    def _spans(self) -> list[tuple[int, int]]:
        count = len(self.messages)
        return [(1, count)] if count <= _LOOK_BACK + _OPENING else [(1, _OPENING), (count - _LOOK_BACK + 1, count)]


def normal(path: str) -> str:
    return normpath(path.replace("\\", "/"))


def touches(writes: shell.Writes, path: str) -> bool:
    """Whether a file may be among those written. Either path may be relative, to a folder that is not known."""
    whole = f"/{normal(path).lstrip('/')}/"
    others = (f"/{normal(other).lstrip('~./')}/".replace("//", "/") for other in writes.paths)
    dotless = whole.replace("/.", "/")
    return any(other in whole or other in dotless or other.endswith(whole) for other in others)


def _name(path: str) -> str:
    return normal(path).rpartition("/")[2]


def _uses(messages: Sequence[Message], first: int, last: int) -> Iterator[Use]:
    for number, call, result in activity.results(messages, first, last):
        reply = next(earlier for earlier in range(number - 1, 0, -1) if messages[earlier - 1].from_model)
        yield Use(reply, number, call, result)
