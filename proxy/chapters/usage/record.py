"""What happened during one request from a harness. The engine reports events to it, and never reads it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from chapters.backends.servers.base import Server
from chapters.conversation.identity import History
from chapters.dialects.base import Prompt, Round, Usage
from chapters.errors import ChaptersError
from chapters.window.reasons import Continued
from chapters.window.view import View


@dataclass(frozen=True)
class Sent:
    """One prompt that went to the server: its size as the proxy metered it, and the answer as far as it has come."""

    prompt: Prompt
    view: View
    metered: int
    round: Round
    time: float = field(default_factory=time.monotonic)


@dataclass
class Record:
    """The events of one request. `sent` has each round that the server answered. Token pairs are (before, after)."""

    history: History
    model: str
    began: float
    time: float = field(default_factory=time.time)
    window: int | None = None
    server: Server = field(default_factory=Server)
    status: int = 200
    error: ChaptersError | None = None
    sent: list[Sent] = field(default_factory=list)
    deferrals: list[tuple[int, int, int]] = field(default_factory=list)  # with the message's number first
    continuations: list[Continued] = field(default_factory=list)
    recalls: int = 0
    overflows: int = 0
    first_token: float | None = None

    def sending(self, prompt: Prompt, view: View, metered: int, answer: Round, window: int | None) -> None:
        self.sent.append(Sent(prompt, view, metered, answer))
        self.window = window

    def refused(self) -> None:
        """The last prompt was turned away, and will be sent again."""
        self.sent.pop()

    def generating(self) -> None:
        if self.first_token is None:
            self.first_token = time.monotonic() - self.began

    def fitted(
        self, continuations: Sequence[Continued], overflows: int, deferrals: Sequence[tuple[int, int, int]]
    ) -> None:
        """What it took to make the history fit."""
        self.continuations, self.overflows, self.deferrals = list(continuations), overflows, list(deferrals)

    def saved(self, view: View | None) -> None:
        """The first prompt's view has been stored, and so has an id."""
        if view and self.sent:
            self.sent[0] = replace(self.sent[0], view=view)

    @property
    def usage(self) -> Usage:
        """The first round's, which is the one that shows whether the cache held."""
        return self.sent[0].round.usage if self.sent else Usage()
