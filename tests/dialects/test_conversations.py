"""Messages and Responses get all that Chat Completions gets."""

import json
from itertools import product

import pytest

from tests.support.chat import SYSTEM, Harness, call, log_text, recalls, result, says, step, steps, user
from tests.support.dialects import PATHS
from tests.support.model import Reply, cut_short, fails, fails_midway

START = [SYSTEM, user("Find why the export drops rows.")]
NEEDLE = "the harbour passphrase is marigold-7731"
LONG = [*START, *step(0, log_text(0, 50, NEEDLE)), *steps(22, start=1)]
TOC = "## Conversation TOC"
SERVERS = [pytest.param(name, marks=pytest.mark.model(flavour=name)) for name in ("llama", "vllm")]
BASH = call("call9", "bash", command="ls -l")


def test_a_short_conversation_goes_through_as_it_is(harness, model):
    reply = says("Two files, in a reply of several pieces.", BASH, reasoning_content="Let me look.")
    history = [*START, says("Both.", call("a", "read", path="a"), call("b", "read", path="b"))]
    history += [result("a", "one"), result("b", "two")]
    for stream in (True, False):
        outcome = harness.ask(history, reply, stream=stream, novelty={"kept": 1})
        assert outcome.ok
        assert (outcome.message, outcome.finish) == (reply, "tool_calls")
        assert outcome.usage["prompt_tokens"] == outcome.seen.prompt_tokens
        got = outcome.seen.body
        assert outcome.seen.path == PATHS[harness.dialect]
        assert got["tools"].pop()["name"] == "chapters_recall"
        got.pop("return_progress", None)
        assert got == harness.body(history, stream=stream, novelty={"kept": 1})


@pytest.mark.parametrize("flavour", SERVERS)
def test_a_long_conversation_continues_and_recalls(harness, model, flavour):
    outcomes = harness.play([*LONG, *step(30, log_text(30, 2000))])
    tocs = {outcome.prompt[1]["content"] for outcome in outcomes if TOC in outcome.prompt_text}
    assert len(tocs) >= 2
    assert sum(outcome.seen.broke_prefix for outcome in outcomes) == len(tocs)
    assert not model.overflows
    assert "shown in part" in outcomes[-1].prompt[-1]["content"]
    assert NEEDLE not in outcomes[-1].prompt_text
    assert NEEDLE in harness.recall(LONG, query="harbour passphrase")


@pytest.mark.parametrize("flavour", SERVERS)
def test_hidden_rounds_make_one_reply_and_return_to_their_place(harness, proxy, flavour):
    for stream in (True, False):
        history = [SYSTEM, user(f"Look it up ({stream}).")]
        first = says("Let me check.", call("r1", "chapters_recall", ref="m1"), reasoning_content="Hm.")
        last = says("Now the files.", call("r3", "chapters_recall", query="look"), BASH)
        outcome = harness.ask(history, first, recalls("r2", ref="m1"), last, stream=stream)
        assert outcome.ok
        assert b"chapters_recall" not in outcome.raw
        assert outcome.message == says("Let me check.\n\nNow the files.", BASH, reasoning_content="Hm.")
        assert outcome.usage["prompt_tokens"] == outcome.seen.prompt_tokens
        assert outcome.usage["completion_tokens"] == sum(visit.generated for visit in outcome.rounds)
        numbers = [event["sequence_number"] for event in outcome.events if "sequence_number" in event]
        assert numbers == list(range(len(numbers)))

        after = harness.ask([*history, outcome.message, result("call9", "a b")], stream=stream)
        assert not after.seen.broke_prefix
        assert [one.get("tool_call_id") for one in after.prompt[2:]] == [None, "r1", None, "r2", None, "r3", "call9"]


def test_a_model_that_only_recalls_is_stopped_with_a_sentence(harness):
    for stream in (True, False):
        outcome = harness.ask(START, *(recalls(f"r{n}", query="x") for n in range(20)), stream=stream)
        assert outcome.ok
        assert outcome.finish == "stop"
        assert "limit on lookups" in outcome.text
        assert outcome.usage["prompt_tokens"] == outcome.seen.prompt_tokens


def test_the_output_limit_is_clamped_to_what_is_left(harness, model):
    seen = harness.ask(START, max_tokens=32_000).seen
    assert model.window // 2 < seen.chat["max_tokens"] < model.window - seen.prompt_tokens


def test_failures_come_in_the_dialects_shape(harness):
    refused = harness.ask(START, fails(429, "Slow down."))
    malformed = harness.post(b'{"messages": 3, "input": 3}')
    assert (refused.status, refused.error["message"]) == (429, "Slow down.")
    assert malformed.status == 400
    assert "must be an array" in malformed.error["message"]
    if harness.dialect == "messages":
        assert (refused.events[0]["type"], refused.error["type"]) == ("error", "rate_limit_error")

    words = says("A reply long enough to need several pieces.")
    for fault in (fails_midway(words, "It broke."), cut_short(words), cut_short(words, drop=False)):
        outcome = harness.ask(START, fault)
        assert outcome.text == "A reply long eno"
        assert outcome.error["message"]
        assert not outcome.done
        assert outcome.events[-1]["type"] == {"messages": "error", "responses": "response.failed"}[harness.dialect]

    assert harness.ask(START, fails_midway(words, "It broke.", after=1)).status == 500
    assert harness.ask(START, recalls(), fails(429, "Slow down.")).status == 429
    assert harness.ask(START, fails_midway(words, after=1), words).message == words  # a full pool is waited out


@pytest.mark.model(window=4096, advertised_window=16_000)
def test_an_overflow_is_put_right_unseen(harness, model):
    outcome = harness.ask([*START, *steps(6)])
    assert outcome.ok
    assert model.overflows
    assert TOC in outcome.prompt_text


@pytest.mark.proxy(env={"CHAPTERS_KEEPALIVE_SECONDS": "0.3"})
def test_a_silent_prefill_is_filled_with_empty_events(proxy, model):
    for dialect, sign in {"chat": b'"delta":{}', "messages": b'"ping"', "responses": b'.in_progress"'}.items():
        with Harness(proxy.url, model, dialect=dialect) as harness:
            outcome = harness.ask(START, Reply(says("At last."), delay=1))
        assert outcome.ok
        assert outcome.text == "At last."
        assert outcome.raw.partition(b"At last.")[0].count(sign) >= 3
        assert outcome.raw.count(b"event: response.created") == (dialect == "responses")


def test_what_leans_on_the_servers_memory_passes_through(proxy, model):
    tools = [{"type": "function", "name": "f", "parameters": {}}]
    with Harness(proxy.url, model, dialect="responses") as harness:
        for fields in ({"previous_response_id": "resp_1"}, {"input": [{"type": "item_reference", "id": "msg_1"}]}):
            body = {"model": "local", "input": "And then?", "tools": tools, **fields}
            assert harness.post(json.dumps(body).encode()).seen.body == body
        assert len(harness.post(json.dumps({"input": "Hello", "tools": tools}).encode()).seen.body["tools"]) == 2


def test_words_before_a_recall_stay_out_of_a_structured_reply(proxy, model):
    schema = {"type": "json_schema", "schema": {"type": "object"}}
    asks = {
        "chat": {"response_format": schema},
        "messages": {"output_config": {"format": schema}},
        "responses": {"text": {"format": schema}},
    }
    for (dialect, fields), stream in product(asks.items(), (True, False)):
        with Harness(proxy.url, model, dialect=dialect, stream=stream, **fields) as harness:
            looks = says("Let me look.", call("r1", "chapters_recall", ref="m1"))
            outcome = harness.ask(START, looks, says('{"rows": 1}'))
            assert outcome.ok
            assert outcome.message == says('{"rows": 1}')
            assert b"assistant" in outcome.raw
            assert outcome.usage["completion_tokens"] == sum(visit.generated for visit in outcome.rounds)
            assert not harness.ask([*START, outcome.message, user("Again.")]).seen.broke_prefix
