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


def test_a_script_that_is_sent_with_other_results_keeps_its_own(store):
    intake = Intake(Store(store))
    ending = [message for number in range(2, 7) for message in step(number, "ok")]
    for seed, lines in (("monday", 30), ("friday", 10)):
        outputs = [log_text(f"{seed}{number}", lines) for number in range(2)]
        taken = take(intake, [user("Compare the logs."), *step(0, outputs[0]), *step(1, outputs[1]), *ending])
        assert [message.text for message in taken.history.messages[2:5:2]] == outputs


def test_a_message_that_is_changed_back_after_a_restart_is_as_first_sent(store):
    opened, history = Store(store), []
    for number, opening in enumerate(["Meet at 14:00.", "Meet at 16:30.", "Meet at 14:00."]):
        history += step(number, lines=2)
        conversation = take(Intake(opened), [user(opening), *history]).history.conversation
        assert lineage.load(opened, conversation).messages[0].text == opening
    assert len(opened.all("SELECT * FROM conversations")) == 1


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
