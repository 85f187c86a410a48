import json

import pytest

from tests.support.chat import result, says, steps, user
from tests.support.model import Reply, fails, fails_midway
from tests.usage.support import LONG_SYSTEM, NEXT_STEP, OPENING, last_misses, metrics, reports

pytestmark = pytest.mark.proxy("--shadow")


@pytest.mark.parametrize("stream", [True, False])
def test_the_bytes_pass_unchanged_even_when_they_would_have_been_deferred(proxy, model, harness, stream, monkeypatch):
    received, admit = [], model._admit
    monkeypatch.setattr(model, "_admit", lambda visit: (received.append(visit.body), admit(visit)))
    model.window = 32768
    body = harness.body([LONG_SYSTEM, user("Read it."), *steps(1, lines=700)], stream=stream)
    sent = json.dumps(body, indent=3).encode()
    outcome = harness.post(sent)

    assert received[-1] == sent
    assert outcome.text == "Done."
    assert (reports(proxy)[-1].prompt, reports(proxy)[-1].window) == (outcome.seen.prompt_tokens, 32768)


def test_a_blanked_result_is_named_on_a_real_server(llama, llama_proxy, llama_harness):
    llama_harness.ask(OPENING, stream_options={})
    blanked = [*OPENING[:5], result("call1", "[Old tool result content cleared]"), *OPENING[6:]]
    llama_harness.ask(blanked + NEXT_STEP, stream_options={})

    assert [miss.detail for miss in last_misses(llama_proxy)] == ["the harness edited m5"]
    assert metrics(llama_proxy)["cached_tokens_total"] == sum(task.cached for task in llama.tasks())


def test_failures_pass_through_and_are_reported(proxy, harness):
    assert harness.ask(OPENING, fails(400, "No.")).error["message"] == "No."
    assert harness.ask(OPENING, fails_midway(says("Half of it, and no more."), "Full.")).error["message"] == "Full."
    assert harness.ask(OPENING, Reply(extra={"usage": "unreadable"}), stream_options={}).text == "Done."
    assert [report.status for report in reports(proxy)[:2]] == [400, 500]


def test_a_request_that_the_proxy_cannot_read_is_the_servers_to_judge(harness):
    assert harness.ask([user("Run it."), {"role": "ipython", "content": "4"}]).rounds
