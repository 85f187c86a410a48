"""Each request leaves a row in the store and one readable line, from the server's own counts."""

import pytest

from tests.server.story import START, TASK, long_history
from tests.support.chat import log_text, recalls, says, step, steps
from tests.support.model import Reply, fails
from tests.support.store import requests


def last_line(proxy):
    return [line for line in proxy.log().splitlines() if "| prompt" in line][-1]


def test_the_line_and_the_row_give_the_servers_counts(harness, proxy, store):
    history = [*START, *steps(3)]
    harness.play(history[:-2])
    seen, row = harness.ask(history, Reply(delay=0.2)).seen, requests(store)[-1]
    assert (row["prompt"], row["cached"], row["window"]) == (seen.prompt_tokens, seen.cached, 8192)
    assert 0.2 <= row["first_token"] <= row["seconds"]
    facts = [row["conversation"], f"{seen.prompt_tokens:,}/8,192", f"cached {seen.cached:,}", "first token"]
    assert all(fact in last_line(proxy) for fact in [*facts, f"{seen.cached / seen.prompt_tokens:.0%}"])
    assert len(requests(store)) == proxy.log().count("| prompt") == 4


def test_deferrals_continuations_recalls_and_failures_are_told(harness, proxy, store):
    harness.ask([*START, *step(0, log_text(0, 2000))])
    [(number, before, after)] = requests(store)[-1]["deferrals"]
    assert (number, before > 10 * after) == (3, True)
    assert f"deferred m3 {before:,} -> {after:,}" in last_line(proxy)

    outcome = harness.ask(long_history(), recalls(query="ZEBRA"), says())
    [(before, after)] = requests(store)[-1]["continuations"]
    assert before > 8192 > after == outcome.rounds[0].prompt_tokens
    assert f"continued {before:,} -> {after:,}: the window was full | recalled" in last_line(proxy)

    harness.ask(START, fails(500, "Out of memory"))
    assert "500" in last_line(proxy)
    assert (requests(store)[-1]["status"], requests(store)[-1]["prompt"]) == (500, None)
    assert not any(words in proxy.log() for words in (TASK, "ZEBRA", "INFO worker"))


@pytest.mark.parametrize("options", [None, {"include_usage": False}])
def test_usage_is_always_asked_for_but_given_only_on_request(harness, store, options):
    outcome = harness.ask(START, stream_options=options)
    assert outcome.seen.body["stream_options"] == {"include_usage": True}
    assert all(event["choices"] and "usage" not in event for event in outcome.events)
    assert requests(store)[-1]["prompt"] == outcome.seen.prompt_tokens


@pytest.mark.model(flavour="plain")
@pytest.mark.proxy("--window", 8192)
def test_a_count_that_the_server_did_not_give_is_unknown(harness, proxy, store):
    outcome = harness.ask(START)
    assert "prompt_tokens_details" not in outcome.usage
    assert requests(store)[-1]["cached"] is None
    assert "cached unknown" in last_line(proxy)
    assert "%" not in last_line(proxy)
