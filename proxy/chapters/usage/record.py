"""What happened during one request from a harness. The exchange fills this in as it goes."""

import time
from dataclasses import dataclass, field

from chapters.conversation.identity import History
from chapters.dialects.base import Prompt, Round, Usage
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
    """`sent` has an item for each round that the server answered. Token pairs are (before, after)."""

    history: History
    model: str
    began: float
    time: float = field(default_factory=time.time)
    window: int | None = None
    status: int = 200
    sent: list[Sent] = field(default_factory=list)
    deferrals: list[tuple[int, int, int]] = field(default_factory=list)  # with the message's number first
    continuations: list[tuple[int, int]] = field(default_factory=list)
    recalls: int = 0
    overflows: int = 0
    first_token: float | None = None

    @property
    def usage(self) -> Usage:
        """The first round's, which is the one that shows whether the cache held."""
        return self.sent[0].round.usage if self.sent else Usage()
