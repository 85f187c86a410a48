"""Steering's state in one branch of a conversation, and the effects that a command has on the next request."""

from typing import Self

from msgspec import Struct, structs

from chapters.errors import ChaptersError
from chapters.features.steering.ranges import Ranges


class Thread(Struct, frozen=True):
    """A named set of messages. `why` says why the work was set aside, and `next` what to do on returning to it."""

    name: str
    ranges: Ranges = ()
    alias: str = ""
    keywords: tuple[str, ...] = ()
    why: str = ""
    next: str = ""

    def answers_to(self, name: str) -> bool:
        return bool(name) and name.casefold() in (self.name.casefold(), self.alias.casefold())


class State(Struct, frozen=True):
    """A conversation's threads and handoff note.

    Turns up to message `settled` have been assigned to their threads. `quoted` is what `load` chose to show.
    """

    threads: tuple[Thread, ...] = ()
    deleted: tuple[Thread, ...] = ()
    active: str = ""
    settled: int = 0
    quoted: Ranges = ()
    with_reasoning: bool = False
    handoff: str = ""

    def but(self, **changes: object) -> Self:
        return structs.replace(self, **changes)

    def find(self, name: str) -> Thread | None:
        return next((thread for thread in self.threads if thread.answers_to(name)), None)

    def thread(self, name: str) -> Thread:
        thread = self.find(name)
        if thread:
            return thread
        known = ", ".join(thread.name for thread in self.threads) or "none yet"
        raise ChaptersError(f"There is no thread {name[:64]!r}. Threads: {known}.", 404)

    def with_thread(self, thread: Thread, **changes: object) -> Self:
        """Return the state with `changes` made to `thread`, which is added if no thread has its name."""
        changed = structs.replace(thread, **changes)
        threads = [changed if each.name == thread.name else each for each in self.threads]
        return self.but(threads=tuple(threads if changed in threads else [*threads, changed]))


class Continue(Struct, frozen=True):
    """A request to start from the TOC, whose newest chapter is already written."""

    chapter: str | None


class Delivery(Struct, frozen=True):
    """A message from outside the conversation. Its text is also kept as `artifact`."""

    sender: str
    text: str
    artifact: str


class Fold(Struct, frozen=True):
    """A request to replace ranges of the view with a reference to their thread.

    `standing` pairs the words that mark a note with the text to repeat if the fold removes that note.
    """

    thread: str
    ranges: Ranges
    standing: tuple[tuple[str, str], ...] = ()


class Notice(Struct, frozen=True):
    """Text for the newest message. One that is `in_toc` is needless right after a continuation."""

    text: str
    in_toc: bool = False


class Quote(Struct, frozen=True):
    """A request to show the active thread."""


class Resume(Struct, frozen=True):
    """A request to show an earlier conversation's TOC."""

    conversation: str


Effect = Continue | Delivery | Fold | Notice | Quote | Resume


class Outcome(Struct, frozen=True):
    """A command's result. `receipt` is for the person or model that asked, and `data` says the same to a program."""

    receipt: str
    data: dict[str, object] = {}
    state: State | None = None
    effects: tuple[Effect, ...] = ()
    changes: bool = False
