"""Which thread each finished turn belongs to. This follows from the state and the history, so it is never stored."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import structs

from chapters.conversation import activity, habits
from chapters.conversation.message import Message
from chapters.features.steering import ranges
from chapters.features.steering.state import State, Thread

NAME = r"[^\W\d_][\w.-]{0,63}"
_TAG = re.compile(rf"^TAG: *({NAME}) *$", re.M)


def finished_turns(messages: Sequence[Message], first: int = 1) -> Iterator[tuple[int, int]]:
    """Yield each finished turn's range. A turn ends when the next begins, or the model answers with no call."""
    last = 0
    for number, message in enumerate(messages[first - 1 :], first):
        if message.in_user_role and habits.request_in(message) and not habits.only_answers(message) and last:
            yield first, last
            first, last = number, 0
        elif message.omitted and number == first:
            first += 1
        elif message.from_model or (last and not message.omitted):
            last = number
    if last and messages[last - 1].from_model and not activity.calls_of(messages[last - 1]):
        yield first, last


def settled(state: State, messages: Sequence[Message]) -> State:
    """Return the state with each turn that has finished since `state.settled` assigned to its thread."""
    threads = _ThreadIndex(state.threads, messages)
    last = state.settled
    for first, last in finished_turns(messages, state.settled + 1):
        turn = messages[first - 1 : last]
        tags = [tag for message in turn if message.from_model for tag in _TAG.findall(message.text)]
        thread: Thread | None
        if tags:
            thread = threads.find(tags[-1]) or threads.add(Thread(tags[-1]))
        else:
            thread = threads.find(state.active) or threads.clear_match(turn)
        if thread:
            threads.assign(thread, range(first, last + 1))
    return state.but(threads=threads.updated(), settled=last)


class _ThreadIndex:
    """Threads by name, message and changed file, so that assigning a turn reads no other turn again."""

    def __init__(self, threads: Iterable[Thread], messages: Sequence[Message]) -> None:
        self._messages = messages
        self._by_name: dict[str, Thread] = {}
        self._members: dict[str, set[int]] = {}
        self._taken: set[int] = set()
        self._keywords: list[tuple[str, re.Pattern[str]]] = []
        self._changed_by: defaultdict[str, set[str]] = defaultdict(set)  # from a path to threads' names
        self._unread: list[tuple[str, set[int]]] = []  # messages whose files are not in `_changed_by` yet
        self._threads: dict[str, Thread] = {}
        for thread in threads:
            self.add(thread)

    def add(self, thread: Thread) -> Thread:
        self._threads[thread.name] = thread
        for name in filter(None, (thread.name, thread.alias)):
            self._by_name.setdefault(name.casefold(), thread)
        for word in thread.keywords:
            self._keywords.append((thread.name, re.compile(rf"(?<![a-z0-9]){re.escape(word.casefold())}")))
        self._members[thread.name] = set()
        self._include(thread, ranges.numbers(thread.ranges))
        return thread

    def find(self, name: str) -> Thread | None:
        return self._by_name.get(name.casefold())

    def assign(self, thread: Thread, numbers: Iterable[int]) -> None:
        """Give the thread those of the messages that no thread has."""
        self._include(thread, {number for number in numbers if number not in self._taken})

    def clear_match(self, turn: Sequence[Message]) -> Thread | None:
        """Return the thread that scores at least 2 for this turn, and over twice as much as any other.

        A keyword in the request scores 2. A file that the thread changed scores 2 if the turn changes it, and
        1 if the turn reads it.
        """
        if not self._threads:
            return None
        self._index_files()
        scores: Counter[str] = Counter()
        request = " ".join(map(habits.request_in, turn)).casefold()
        for name, keyword in self._keywords:
            if keyword.search(request):
                scores[name] += 2
        for path, changed in _files(turn).items():
            for name in self._changed_by[path]:
                scores[name] += 2 if changed else 1
        (winner, best), (_, second) = [*scores.most_common(2), ("", 0), ("", 0)][:2]
        return self._threads[winner] if best >= 2 and best > 2 * second else None

    def updated(self) -> tuple[Thread, ...]:
        """Return the threads, with the messages that they have now."""
        return tuple(
            structs.replace(thread, ranges=ranges.of(self._members[name])) for name, thread in self._threads.items()
        )

    def _include(self, thread: Thread, numbers: set[int]) -> None:
        self._members[thread.name] |= numbers
        self._taken |= numbers
        self._unread.append((thread.name, numbers))

    def _index_files(self) -> None:
        for name, numbers in self._unread:
            messages = [self._messages[number - 1] for number in numbers if number <= len(self._messages)]
            for path, changed in _files(messages).items():
                if changed:
                    self._changed_by[path].add(name)
        self._unread.clear()


def _files(messages: Sequence[Message]) -> dict[str, bool]:
    """Return each file that the messages touch, and whether they change it."""
    files: dict[str, bool] = {}
    for message in messages:
        for action in map(activity.action_of, activity.calls_of(message)):
            for path in action.paths:
                files[path] = action.changes or files.get(path, False)
    return files
