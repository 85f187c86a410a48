"""vLLM's replies, old and current, and the key that routers in front of a cluster read."""

import pytest

from tests.support.chat import SYSTEM, Harness, Outcome, call, recalls, says, steps, user
from tests.support.model import Reply
from tests.support.template import Json

pytestmark = pytest.mark.model(window=4096, flavour="vllm")

TASK = [SYSTEM, user("Check all the parts.")]


def keys(outcome: Outcome) -> set[str]:
    return {visit.headers[name] for visit in outcome.rounds for name in ("x-session-id", "x-smg-routing-key")}


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"], ids=["0.11", "0.33"])
def test_reasoning_keeps_its_name_through_a_recall(harness: Harness, field: str, stream: bool) -> None:
    looks = recalls("chatcmpl-tool-8f3a9c0b1d2e4f56", ref="m1") | {field: "Look it up."}
    acts = says("On it.", call("chatcmpl-tool-0a1b2c3d4e5f6789", "bash", command="ls"), **{field: "Found it."})

    outcome = harness.ask(TASK, looks, acts, stream=stream)

    assert outcome.message.keys() == acts.keys()
    assert outcome.message["tool_calls"] == acts["tool_calls"]
    assert "Found it." in outcome.message[field]
    assert outcome.prompt[-2]["reasoning"] == outcome.prompt[-2]["reasoning_content"] == "Look it up."


@pytest.mark.parametrize(
    "details", [None, {"cached_tokens": 16, "created_cache_tokens": None, "multimodal_tokens": None}]
)
def test_usage_is_passed_on_with_or_without_its_details(harness: Harness, details: Json | None) -> None:
    usage = {"prompt_tokens": 321, "total_tokens": 323, "completion_tokens": 2, "prompt_tokens_details": details}
    harness.model._usage = lambda _: {"usage": usage}

    for stream in True, False:
        assert harness.ask(TASK, Reply(extra={"prompt_token_ids": None}), stream=stream).usage == usage


def test_an_error_in_mid_stream_reaches_the_harness(harness: Harness) -> None:
    error = {"message": "EngineCore encountered an issue.", "type": "InternalServerError", "param": None, "code": 500}

    outcome = harness.ask(TASK, Reply(says("Half of it"), error={"error": error}, cut_after=2))

    assert (outcome.text, outcome.error, len(outcome.rounds)) == ("Half of it", error, 1)


def test_a_long_run_is_counted_by_vllm_and_never_refused_under_one_routing_key(harness: Harness) -> None:
    outcomes = harness.play([*TASK, *steps(14)], max_tokens=32000)

    assert "## Conversation TOC" in outcomes[-1].prompt_text
    assert not harness.model.overflows
    assert all("messages" in visit.body for visit in harness.model.visits if visit.path == "/tokenize")
    assert len(ours := set().union(*map(keys, outcomes))) == 1
    assert keys(harness.ask([SYSTEM, user("Something else.")])).isdisjoint(ours)


@pytest.mark.parametrize("header", ["X-Session-ID", "X-User-ID", "X-SMG-Routing-Key"])
def test_the_harnesss_own_routing_key_wins(harness: Harness, header: str) -> None:
    assert keys(harness.ask(TASK, headers={header: "mine"})) == {"mine"}
