"""Each continuation is logged, stored and counted with its reason."""

import json

import pytest

from chapters.store.database import Store
from chapters.usage.summary import Selection, reasons
from chapters.window.reasons import Reason
from tests.support.chat import SYSTEM, says, steps, user
from tests.support.process import wait_until
from tests.usage.support import reports

START = [SYSTEM, user("Find why the export drops rows.")]
COLD = pytest.mark.proxy(env={"CHAPTERS_WARM": "false"})


def assert_last_reason(proxy, reason):
    assert reports(proxy)[-1].reasons == [reason]
    wait_until(lambda: f": {reason.words}" in proxy.log())


@COLD
def test_a_full_window_and_then_a_command(harness, proxy):
    history = [*START, *steps(12)]
    harness.ask(history)
    assert_last_reason(proxy, Reason.FULL)
    history += [says(), user("::chapters continue")]
    harness.ask([*history, harness.ask(history).message, user("Go on.")])
    assert_last_reason(proxy, Reason.ASKED)

    counted = json.loads(proxy.cli("stats", "--json").stdout)["reasons"]
    assert [(each["reason"], each["count"]) for each in counted] == [("asked", 1), ("full", 1)]


@COLD
def test_a_refusal(harness, model, proxy):
    harness.ask(START)
    model.window = 4096
    harness.ask([*START, *steps(7)])
    assert_last_reason(proxy, Reason.REFUSED)


@COLD
def test_renewed_instructions(harness, proxy):
    def history(rule):
        return [SYSTEM, user(f"<system-reminder>\nAGENTS.md says: {rule}\n</system-reminder>\nFix it."), *steps(12)]

    harness.ask(history("Use tabs."))
    harness.ask([*history("Use spaces."), *steps(1, start=12, lines=2)])
    assert_last_reason(proxy, Reason.RENEWED)


@COLD
@pytest.mark.model(window=4096)
def test_a_reply_that_the_window_cut(harness, proxy):
    thinks = says(None, reasoning_content=" ".join(f"w{number}" for number in range(1500)))
    harness.ask([*START, *steps(3)], thinks, says("So."))
    assert_last_reason(proxy, Reason.CUT_OFF)


def test_the_pause_between_turns(harness, proxy):
    history = [*START, *steps(8)]
    harness.ask(history, says())
    wait_until(lambda: "between turns" in proxy.log())
    harness.ask([*history, says(), user("Go on.")])
    assert_last_reason(proxy, Reason.BETWEEN_TURNS)


@COLD
def test_a_request_that_was_stored_without_a_reason_is_still_counted(harness, proxy, store):
    harness.ask([*START, *steps(12)])
    with Store(store).transaction() as connection:
        connection.execute("UPDATE requests SET events = json_remove(events, '$.reasons')")
    assert reports(proxy)[-1].reasons == [Reason.UNRECORDED]
    assert [(each.reason, each.count) for each in reasons(Store(store), Selection())] == [(Reason.UNRECORDED, 1)]
