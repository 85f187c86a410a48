"""Any kind of conversation, sent with any habit, is one conversation, in memory and after a restart."""

import json
import random

import pytest

from chapters.conversation.identity import Scope
from chapters.dialects import DIALECTS
from chapters.engine.intake import Intake
from chapters.store import lineage
from chapters.store.database import Store
from chapters.window.view import Entry, View
from tests.support.changing import CLEARED, HABITS, words_of
from tests.support.chat import SYSTEM, TOOLS, log_text, says, step, user

SCOPE = Scope("owner", "", "chat")
STEPS = {
    "calls": lambda n, pick: step(n, pick.choice(["ok", "", log_text(n, 9)])),
    "chat": lambda n, pick: [says(log_text(n, 3)), user(pick.choice(["Go on.", "Why?", f"Tell me of part {n}."]))],
    "same replies": lambda n, _: [says("Done."), user(f"Remember this: {log_text(n, 3)}")],
    "text calls": lambda n, _: [says(f"<run>cat {n}.log</run>"), user(f"Output:\n{log_text(n, 9)}")],
}


def take(intake, messages):
    body = json.dumps({"messages": [SYSTEM, *messages], "tools": TOOLS}).encode()
    return intake.take(DIALECTS["chat"], SCOPE, body)


@pytest.mark.parametrize("kind", STEPS)
@pytest.mark.parametrize("habit", HABITS)
def test_it_is_one_conversation_and_all_that_was_sent_is_in_place(store, habit, kind):
    opened, pick = Store(store), random.Random(f"{habit} {kind}")
    intake, history = Intake(opened), [user("Find why the export drops rows.")]
    for number in range(36):
        intake = Intake(opened) if pick.random() < 0.2 else intake
        for _ in range(pick.choice([1, 1, 1, 2])):
            taken = take(intake, sent := HABITS[habit](history))
        messages = taken.history.messages
        entries = tuple(Entry(at) for at, message in enumerate(messages, 1) if not message.omitted)
        shown = (one.text for one in View(taken.request.header, entries).messages(messages, taken.attached))
        assert all(words_of(one) in shown for one in sent if not words_of(one).startswith(CLEARED))
        assert len(opened.all("SELECT * FROM conversations")) == 1, number
        history += STEPS[kind](number, pick)
    stored = lineage.load(opened, taken.history.conversation)
    assert [one.text for one in stored.messages] == [one.text for one in messages]


@pytest.mark.parametrize("habit", HABITS)
def test_a_request_reads_and_asks_the_store_no_more_when_the_history_is_long(store, monkeypatch, habit):
    opened, work = Store(store), []
    intake, history, read, ask = Intake(opened), [user("Go.")], DIALECTS["chat"].read, opened.all
    monkeypatch.setattr(opened, "all", lambda *query: work.append(query) or ask(*query))
    monkeypatch.setattr(type(DIALECTS["chat"]), "read", lambda _, items: work.extend(items) or read(items))
    costs = []
    for number in range(81):
        work.clear()
        take(intake, HABITS[habit](history))
        costs.append(len(work))
        history += step(number, lines=9)
    assert costs[80] == costs[40] < 30
