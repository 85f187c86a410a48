"""Two people with their own API keys, and everything that they and their harness may do to one proxy."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tests.invariants import checks, privacy, truth
from tests.invariants.author import MARK, OBSERVATION, Author
from tests.invariants.checks import BLANK, Exchange
from tests.invariants.stage import Stage
from tests.support.changing import Habit, appending
from tests.support.chat import SYSTEM, TOOLS, Harness, Outcome, recalls, result, says, user
from tests.support.model import Reply, cut_short, fails, fails_midway
from tests.support.template import Json, text_of

SUMMARY = "The work on the shards and the export went well, and nothing private came up at any point in it. " * 2
WINDOWS = (1536, 2048, 4096, 8192, 16384)
_PAGES = 4  # of a message that the model reads back in one go


@dataclass
class Talk:
    """`history` is what the harness holds, and `originals` the same before any result was blanked."""

    key: str
    history: list[Json] = field(default_factory=list)
    originals: list[Json] = field(default_factory=list)
    result_marks: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    last: Exchange | None = None  # while the harness has only appended since
    steered: bool = False
    habit: Habit = appending

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}", **checks.UNKNOWN}

    @property
    def sent(self) -> list[Json]:
        return self.habit(self.history)

    def add(self, *messages: Json) -> None:
        self.history, self.originals = [*self.history, *messages], [*self.originals, *messages]

    def places(self, *roles: str) -> list[int]:
        return [at for at, message in enumerate(self.history) if message["role"] in roles]


class World:
    windows: Sequence[int] = WINDOWS

    @staticmethod
    def events() -> Sequence[Callable[["World"], None]]:
        return EVENTS

    def __init__(self, store: Path, dialect: str, flavour: str, window: int, has_tools: bool, **settings) -> None:
        self.stage, self.author = Stage(store, flavour, window, **settings), Author(has_tools)
        self.talk, self._other = Talk("first-key"), Talk("second-key")
        self.checks = [*checks.ALL, *truth.ALL, privacy.the_archive_is_its_owners]
        self.tally: Counter[str] = Counter()
        self._harness = Harness(self.stage.url, self.stage.model, None, dialect, tools=TOOLS if has_tools else None)
        self._knows_window = True
        self._fixed: dict[str, object] = {}

    def close(self) -> None:
        self._harness.client.close()
        self.stage.close()

    def step(self, ends_turn: bool = False) -> None:
        self._answer_the_model()
        self._reply(ends_turn)

    def retry(self) -> None:
        talk = self.talk
        if talk.last and not checks.is_command(talk.history[-2]):
            talk.history, talk.originals = talk.history[:-1], talk.originals[:-1]
            self._reply()

    def rewind(self) -> None:
        talk = self.talk
        kept = talk.originals[: self.author.pick.choice([-1, *talk.places("assistant")]) + 1]
        talk.history, talk.originals, talk.last = kept, kept, None

    def edit(self) -> None:
        """The history forks there, and the new branch has never seen what later results were before their blanking."""
        talk = self.talk
        # Output that is replaced twice is taken for a client's blanking, so only the person's own words are edited.
        # Nor can the proxy know of an edit to what the harness no longer sends.
        own = (at for at in talk.places("user") if _is_own_words(talk.history[at]))
        if places := [at for at in own if _marks(talk.history[at]) <= _marks(talk.sent)]:
            at = self.author.pick.choice(places)
            talk.history = [*talk.history[:at], self.author.request(), *talk.history[at + 1 :]]
            talk.originals, talk.last = talk.originals[:at] + talk.history[at:], None

    def blank_results(self) -> None:
        talk = self.talk
        newest = max((at for at in talk.places("assistant")[:-1] if talk.history[at].get("tool_calls")), default=0)
        talk.history = _blanked(talk.history[:newest]) + talk.history[newest:]

    def switch_key(self) -> None:
        self.talk, self._other = self._other, self.talk

    def borrow_history(self) -> None:
        """A new key sends this history with its results blanked, which must not bring them back."""
        borrowed = _blanked(self.talk.history)
        self.talk, self._other = Talk(f"key-{self.author.mark()}", borrowed, borrowed), self.talk

    def paste_summary(self) -> None:
        """A person has this conversation summarised, and pastes the summary into a new one under the same key."""
        talk, mark = self.talk, self.author.mark
        while talk.history and talk.history[-1].get("tool_calls"):
            self.step(ends_turn=True)
        summary = f"{SUMMARY}It is number {self.tally['requests']}."
        talk.add(user(f"Task {mark()}: write a public summary."))
        talk.add(self._ask(says(summary)).message)
        self.talk, self._other = Talk(talk.key), talk
        self.talk.add(user(f"Task {mark()}: read this.\n{summary}"))
        search = [recalls(f"recall{self.tally['requests']}", query="write a public summary")] * self.author.has_tools
        self.talk.add(self._ask(*search, says()).message)

    def command(self) -> None:
        talk = self.talk
        while talk.history and talk.history[-1].get("tool_calls"):
            self.step(ends_turn=True)
        talk.add(self.author.command(len(talk.history) + 1))
        talk.add(self._ask().message)
        talk.steered = True

    def fail(self) -> None:
        """The server breaks off, perhaps after a recall, and the harness sends the request again."""
        self._answer_the_model()
        talk, pick = self.talk, self.author.pick
        recalled = [recalls(f"lost{self.tally['requests']}")] * (self.author.has_tools and pick.random() < 0.5)
        broken = pick.choice([fails(500, "Out of memory."), cut_short(says("Half a reply.")), fails_midway(says())])
        outcome = self._harness.ask([SYSTEM, *talk.sent], *recalled, broken, headers=talk.headers)
        checks.require(not outcome.ok, "a reply that broke off passed for complete")
        talk.last = None  # it may have continued
        self._reply()

    def restart(self) -> None:
        self.stage.restart()
        self._harness.client.base_url, self._knows_window = self.stage.url, True

    def resize(self) -> None:
        model = self.stage.model
        before, model.window = model.window, self.author.pick.choice(self.windows)
        self._knows_window = self._knows_window and model.window >= before
        if model.flavour == "plain" or self.author.pick.random() < 0.5:
            self.restart()

    def read_back(self) -> None:
        """The model opens a message, and follows what each answer says about getting the rest."""
        self._answer_the_model()
        plain = [n for n, one in enumerate(self.talk.originals, 1) if checks.is_plain(one) and one["content"] != BLANK]
        if plain and self.author.has_tools:
            number = self.author.pick.choice(plain)

            def page(lines: str) -> str:
                outcome = self._ask(recalls(f"recall{self.tally['requests']}", ref=f"m{number}", lines=lines), says())
                return text_of(outcome.prompt[-1])

            text, whole = checks.paged(page, _PAGES)
            original = checks.scrubbed(self.talk.originals[number - 1]["content"])
            checks.require(text == original if whole else original.startswith(text), f"m{number} came back altered")
        self._reply()

    def _answer_the_model(self) -> None:
        self.talk.add(*self.author.answers((self.talk.history or [SYSTEM])[-1]))

    def _reply(self, ends_turn: bool = False) -> None:
        self.talk.add(self._ask(*self.author.replies(len(self.talk.history), ends_turn)).message)

    def _ask(self, *replies: Json) -> Outcome:
        talk, model, stream = self.talk, self.stage.model, self.author.pick.random() < 0.7
        for message in talk.history:
            talk.result_marks[message.get("tool_call_id", "")] |= (
                _marks(message) if message["role"] == "tool" else set()
            )
        model.visits = []
        outcome = self._harness.ask(
            [SYSTEM, *talk.sent],
            *(Reply(reply, extra=checks.UNKNOWN, headers=checks.UNKNOWN) for reply in (*replies, says(checks.WENT_ON))),
            headers=talk.headers,
            stream=stream,
            **checks.UNKNOWN,
        )
        own = _marks([talk.history, replies]).union(
            *(talk.result_marks[m.get("tool_call_id", "")] for m in talk.history)
        )
        exchange = Exchange(
            self.stage, talk.originals, replies, outcome, talk.last, own, self._fixed,
            self.author.has_tools, self._knows_window, talk.steered, talk.sent,
        )  # fmt: skip
        for check in self.checks:
            check(exchange)
        self._note(exchange)
        return outcome

    def _note(self, exchange: Exchange) -> None:
        outcome = exchange.outcome
        self.tally.update(requests=1, prompts=len(outcome.rounds), commands=not outcome.rounds)
        if outcome.rounds:
            self.tally.update(continuations=len(exchange.logged["continuations"]), recalls=exchange.logged["recalls"])
            exchange.before = None  # or every request would be kept
            self.talk.last, self.talk.steered = exchange, False
            if outcome.dialect == "messages" and outcome.finish == "length":
                self.talk.last = (
                    None  # this API cannot send back arguments that were cut off, so the harness edits them
                )
            self._knows_window |= any(visit.overflowed for visit in outcome.rounds)
            self.author.artifacts += sorted(set(re.findall(checks.ARTIFACT, outcome.prompt_text)))[:2]


EVENTS = (
    *(World.retry, World.rewind, World.edit, World.blank_results, World.switch_key, World.borrow_history),
    *(World.command, World.restart, World.resize, World.read_back, World.fail, World.paste_summary),
)


def _is_own_words(message: Json) -> bool:
    return not (checks.is_command(message) or text_of(message).startswith(OBSERVATION))


def _blanked(history: list[Json]) -> list[Json]:
    return [result(one["tool_call_id"], BLANK) if one["role"] == "tool" else one for one in history]


def _marks(value: object) -> set[str]:
    return set(MARK.findall(json.dumps(value)))
