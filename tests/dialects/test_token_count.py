import json

import pytest

from tests.support.chat import SYSTEM, log_text, says, step, steps, user

pytestmark = pytest.mark.parametrize("dialect", ["messages"])
START = [SYSTEM, user("Find why the export drops rows.")]


def count(harness, history, path="/v1/messages/count_tokens?beta=true"):
    outcome = harness.post(json.dumps(harness.body(history, stream=False, max_tokens=None)).encode(), path=path)
    assert outcome.ok, outcome
    assert not outcome.rounds
    return outcome.events[0]["input_tokens"]


def test_the_count_is_what_the_request_then_costs(harness, model):
    history = [*START, *steps(3), *step(3, log_text(3, 2000)), *steps(12, start=4)]
    for end in range(2, len(history) + 1, 2):
        assert count(harness, history[:end]) == harness.ask(history[:end], *history[end : end + 1]).seen.prompt_tokens
    assert count(harness, [*START, *steps(200)], "/p/other/messages/count_tokens") < model.window


def test_counting_leaves_no_trace(harness, proxy, store):
    harness.play([*START, *steps(2)])
    name = proxy.wait_for_log(" m5 |").splitlines()[-1].split()[1]
    count(harness, [*START, *steps(2), says("Never said."), user("Never sent."), *steps(40, start=2)])
    assert not list(store.glob("chapters/*/*"))
    assert not harness.ask([*START, *steps(3)]).seen.broke_prefix
    assert f"{name} m7 |" in proxy.wait_for_log(" m7 |")


def test_a_malformed_request_is_refused_in_the_dialects_shape(harness):
    outcome = harness.post(b'{"messages": []}', path="/v1/messages/count_tokens")
    assert (outcome.status, outcome.events[0]["type"], outcome.error["type"]) == (400, "error", "invalid_request_error")
