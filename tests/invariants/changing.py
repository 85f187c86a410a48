"""A world whose harnesses move, restamp, blank and drop old messages on every request."""

from collections.abc import Callable, Sequence
from pathlib import Path

from tests.invariants import checks, privacy, truth
from tests.invariants.checks import Exchange, require
from tests.invariants.world import Talk, World
from tests.support import store
from tests.support.changing import HABITS, keeping_the_last

_LAST, _STORED = "the last request that stored a message", "messages stored"
_HABITS = [*(habit for name, habit in HABITS.items() if name != "last 30"), keeping_the_last(6)]


def it_is_one_conversation(exchange: Exchange) -> None:
    """A request that adds to a conversation's last one stays in it. One that adds to an earlier one is a branch."""
    if exchange.before and exchange.served and exchange.fixed.get(_LAST) is exchange.before:
        before, now = exchange.before.logged["conversation"], exchange.logged["conversation"]
        require(before == now, f"{before} became another conversation, {now}")
    (counted,) = store.rows(exchange.stage.store, "SELECT count(*) AS messages FROM messages")
    has_grown = counted["messages"] > exchange.fixed.get(_STORED, 0)
    exchange.fixed |= {_STORED: counted["messages"], _LAST: exchange if has_grown else None}


class ChangingWorld(World):
    """The checks that go by a message's number are left out, since the harness no longer counts as the proxy does."""

    windows = (2048, 4096, 8192, 16384)  # notes and attachments need some room beside the shortest TOC

    def __init__(self, folder: Path, dialect: str, flavour: str, window: int, has_tools: bool, **settings) -> None:
        super().__init__(folder, dialect, flavour, window, has_tools, **settings)
        self.stage.model.strict = False  # these harnesses' own orders of messages need a lenient template
        self.checks = [
            *(checks.templates_accept_it, checks.it_fits, checks.no_inference, checks.it_sees_only_its_own_past),
            *(checks.the_unknown_passes_through, *truth.ALL, privacy.the_archive_is_its_owners),
            it_is_one_conversation,
        ]
        self.author.inspire(f"{dialect} {flavour} {window} {has_tools}", "")
        self.talk.habit, self._other.habit = self.author.pick.sample(_HABITS, 2)

    @staticmethod
    def events() -> Sequence[Callable[..., None]]:
        usual = World.retry, World.rewind, World.edit, World.switch_key, World.restart, World.resize, World.fail
        return [*usual, *usual, *[World.step] * 4, ChangingWorld.change_harness]

    def change_harness(self) -> None:
        """Another harness begins a conversation under the same key."""
        self.talk, self._other = Talk(self.talk.key, habit=self.author.pick.choice(_HABITS)), self.talk

    def _note(self, exchange: Exchange) -> None:
        self.tally["changed"] += exchange.sent != exchange.originals
        super()._note(exchange)
