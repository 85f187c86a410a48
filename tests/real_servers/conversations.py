"""The conversations that every real server must get through, in each API. Its model is that of `support.cued`."""

import json
from collections.abc import Callable

from tests.support import cued
from tests.support.chat import TOOLS, Harness, Outcome, log_text, says, steps, system, user
from tests.support.process import wait_until
from tests.support.proxy import Proxy
from tests.support.servers import WINDOW
from tests.support.store import requests, rows
from tests.support.template import Json


def _thinking(is_on: bool) -> Json:
    """While it is on, vLLM takes all that the model writes for reasoning, up to a call or the end of a thought."""
    return {"chat_template_kwargs": {"enable_thinking": is_on}}


class Talk(Harness):
    """A harness that keeps what the proxy logged of each of its requests."""

    def __init__(self, proxy: Proxy, dialect: str, **fields: object) -> None:
        super().__init__(proxy.url, dialect=dialect, temperature=0, **_thinking(False), **fields)
        self.store = proxy.store
        self.logged: list[Json] = []

    def post(self, *arguments: object) -> Outcome:
        before = len(requests(self.store))
        outcome = super().post(*arguments)
        assert outcome.ok, outcome
        wait_until(lambda: len(requests(self.store)) > before, "the request to be logged")  # a replay answers first
        self.logged.append(requests(self.store)[-1])
        return outcome

    def causes(self) -> set[str]:
        """The causes of all cache misses."""
        misses = rows(self.store, f"SELECT cause FROM misses WHERE request >= {self.logged[0]['id']}")
        return {miss["cause"] for miss in misses}


def called(outcome: Outcome) -> list[tuple[str, Json]]:
    functions = (call["function"] for call in outcome.message.get("tool_calls", ()))
    return [(function["name"], json.loads(function["arguments"])) for function in functions]


def calls_and_recalls(talk: Talk) -> None:
    for stream in True, False:
        opening = [system(f"You stream: {stream}."), user("Check it."), *steps(1, lines=3), says()]
        read, recalled, both, thought = (
            talk.ask([*opening, user(cue)], stream=stream, **_thinking(cue == "THIN"))
            for cue in ("READ", "RECA", "BOTH", "THIN")
        )
        assert called(read) == [("read", {"path": "a.py"})]
        assert (recalled.text, called(recalled)) == (cued.SAID, [])
        assert called(both) == [("read", {"path": "b.py"})]
        assert not called(thought)
        assert thought.text.startswith("Looking_2.") or not stream  # Ollama's whole Responses has no text beside a call
        assert all(word.encode() in thought.raw for word in f"{cued.THOUGHT} {cued.SAID}".split())
        assert not any(b"chapters_recall" in each.raw for each in (recalled, both, thought))
        assert [row["recalls"] for row in talk.logged[-4:]] == [0, 1, 1, 1]


def a_long_task(talk: Talk) -> None:
    talk.play([system("You check parts."), user("Check all the parts."), *steps(12, lines=20)])
    assert 1 <= sum(len(row["continuations"]) for row in talk.logged) <= 4
    assert all(row["prompt"] < WINDOW and not row["overflows"] for row in talk.logged)
    assert talk.causes() <= {"continuation"}


def an_endless_reply(talk: Talk) -> None:
    assert talk.ask([system("You go on."), user("LONG")], max_tokens=20).usage["completion_tokens"] == 20


def earlier_reasoning(talk: Talk) -> None:
    """For a server that counts. With no tools the proxy adds no words, so a tape's counts outlast new wording."""
    thought = says(reasoning_content=log_text(0, 60))
    talk.ask([system("You think."), user("Why?"), thought, user("And?")], tools=None)
    (row,) = talk.logged
    assert row["metered"] == row["prompt"] > 1000


def tools_of_codex(talk: Talk) -> None:
    """For a server that counts, and shows the model the `namespace` and `custom` tools of Responses."""
    members = [{"type": "function", **each["function"], "description": log_text(1, 15)} for each in TOOLS]
    body = talk.body([system("You are Codex."), user("Check it.")])
    body["tools"] += [
        {"type": "namespace", "name": "agents", "description": "Other agents.", "tools": members},
        {"type": "custom", "name": "apply_patch", "description": log_text(2, 15)},
    ]
    talk.post(json.dumps(body).encode())
    (row,) = talk.logged
    assert row["prompt"] > 1500
    assert abs(row["metered"] - row["prompt"]) < row["prompt"] / 10


CONVERSATIONS = calls_and_recalls, a_long_task, an_endless_reply


def hold(proxy: Proxy, dialect: str, *conversations: Callable[[Talk], None]) -> None:
    for conversation in conversations:
        with Talk(proxy, dialect) as talk:
            conversation(talk)
