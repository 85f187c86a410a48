"""In every API, streamed or not, a reply outlasts the window and holds no call that is unfit to run."""

import json

import pytest

from tests.support.chat import SYSTEM, Harness, call, log_text, result, says, step, steps, user
from tests.support.dialects import DIALECTS
from tests.support.model import Reply

START = [SYSTEM, user("Find why the export drops rows.")]
FULL = [*START, *steps(3)]
ESSAY = " ".join(f"w{number}" for number in range(1500))
BASH = call("real", "bash", command="ls")
MARKED = call("bad", "write", path="a.py", content="import os\ndef main(): [… rest in m3]")
CLEAN = call("good", "write", path="a.py", content="import os\ndef main(): ...")

pytestmark = [pytest.mark.model(window=4096), pytest.mark.proxy(env={"CHAPTERS_WARM": "false"})]


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


def each_way(history):
    """The history as two conversations, one to be streamed and one not."""
    return [([history[0], user(f"{history[1]['content']} ({way})"), *history[2:]], way) for way in (True, False)]


def answer_to(message):
    return [result(one["id"], "ok") for one in message.get("tool_calls", [])] or [user("Thanks.")]


def assert_sound(harness, history, outcome):
    """The reply is well formed, no prompt was refused, and the next request extends the last prompt."""
    assert outcome.ok
    assert outcome.finish != "length"
    assert {visit.status for visit in outcome.rounds} == {200}
    assert outcome.usage["completion_tokens"] == sum(visit.generated for visit in outcome.rounds)
    numbers = [event["sequence_number"] for event in outcome.events if "sequence_number" in event]
    assert numbers == list(range(len(numbers)))
    after = harness.ask([*history, outcome.message, *answer_to(outcome.message)])
    assert after.prompt[: len(outcome.prompt)] == outcome.prompt


@pytest.mark.parametrize("limit", [32_000, None])
def test_thinking_that_fills_the_window_goes_on(harness, limit):
    for history, stream in each_way(FULL):
        thinks = says(None, reasoning_content=ESSAY)
        outcome = harness.ask(history, thinks, says("So.", BASH), stream=stream, max_tokens=limit)
        assert (outcome.text, outcome.message["tool_calls"]) == ("So.", [BASH])
        thought = outcome.message["reasoning_content"]
        assert ESSAY.startswith(thought)
        assert thought[-200:].strip() in outcome.prompt[-1]["content"]
        assert outcome.seen.prompt_tokens < outcome.rounds[0].prompt_tokens
        assert_sound(harness, history, outcome)


@pytest.mark.parametrize(
    "flavour", [pytest.param(f, marks=pytest.mark.model(window=4096, flavour=f)) for f in ("llama", "vllm")]
)
def test_text_that_fills_the_window_goes_on_without_a_repetition(harness, flavour):
    for history, stream in each_way(FULL):
        said = harness.ask(history, says(ESSAY), says(""), stream=stream).text
        assert 1000 < len(said) < len(ESSAY)
    for (history, stream), again in zip(each_way([*FULL, *step(9, "ok")]) * 2, (0, 0, 50, 50), strict=True):
        history = [*history[:-1], result("call9", f"ok {again}")]
        cut = len(harness.ask([*history[:-1], result("call9", f"no {again}")], says(ESSAY), says("")).text)
        outcome = harness.ask(history, says(ESSAY), says(ESSAY[cut - again : cut + 300]), stream=stream)
        assert outcome.text == ESSAY[: cut + 300]
        assert outcome.prompt[-1]["role"] == "tool"
        assert ESSAY[cut - 300 : cut].strip() in outcome.prompt[-1]["content"]
        assert outcome.prompt[-1]["content"].endswith(f"{ESSAY[cut - 30 : cut].strip()}\n]")
        assert_sound(harness, history, outcome)


def test_half_a_call_never_reaches_the_harness(harness):
    long = call("half", "write", path="a.txt", content=ESSAY)
    for history, stream in each_way(FULL):
        replies = says("Writing it.", BASH, long), says("Writing it.", CLEAN)
        outcome = harness.ask(history, *replies, stream=stream)
        assert (outcome.message, outcome.finish) == (says("Writing it.", CLEAN), "tool_calls")
        assert b"half" not in outcome.raw
        assert "write call was not finished" in outcome.prompt[-1]["content"]
        assert_sound(harness, history, outcome)


def test_the_harness_limit_counts_over_all_rounds(harness):
    for history, stream in each_way(FULL):
        long = says(None, call("half", "write", path="a.txt", content=ESSAY))
        outcome = harness.ask(history, long, long, long, stream=stream, max_tokens=2500)
        assert [visit.generated < 2500 for visit in outcome.rounds] == [True, True]
        assert outcome.usage["completion_tokens"] == 2500
        assert b"half" not in outcome.raw
        assert outcome.finish == ("stop" if harness.dialect == "responses" else "length")  # as llama.cpp reports it


def test_a_limit_that_is_not_the_window_ends_the_reply(harness):
    assert len(harness.ask(FULL, says(ESSAY), max_tokens=100).rounds) == 1
    assert len(harness.ask(FULL, Reply(says("The server's own"), finish="length"), max_tokens=None).rounds) == 1


def test_a_model_that_never_stops_is_asked_only_a_few_times(harness, model):
    endless = [says(None, reasoning_content=f"{number} {ESSAY} {ESSAY}") for number in range(9)]
    outcome = harness.ask(FULL, *endless, max_tokens=None)
    assert outcome.ok
    assert len(outcome.rounds) == 5
    assert outcome.prompt_text.count("was cut off") == 1
    assert not model.overflows
    assert "was cut off" not in harness.ask(FULL).prompt_text  # a retry starts afresh


def test_a_structured_reply_starts_again(harness):
    schema = {"type": "json_schema", "schema": {"type": "object"}}
    fields = {
        "chat": {"response_format": schema},
        "messages": {"output_config": {"format": schema}},
        "responses": {"text": {"format": schema}},
    }[harness.dialect]
    for history, stream in each_way(FULL):
        outcome = harness.ask(history, says(json.dumps({"rows": ESSAY})), says('{"rows": 3}'), stream=stream, **fields)
        assert outcome.text == '{"rows": 3}'
        assert_sound(harness, history, outcome)


def test_a_call_with_a_marker_goes_back_to_the_model(harness):
    for history, stream in each_way([*START, *step(0, "ok")]):
        outcome = harness.ask(history, says("Writing it.", BASH, MARKED), says("Writing it.", CLEAN), stream=stream)
        assert outcome.message == says("Writing it.", CLEAN)
        assert b"rest in" not in outcome.raw
        asked, other, refused = outcome.prompt[-3:]
        assert [one["id"] for one in asked["tool_calls"]] == [other["tool_call_id"], refused["tool_call_id"]]
        assert "NOT run" in other["content"]
        assert "NOT run. It contains [… rest in m3]" in refused["content"]
        assert_sound(harness, history, outcome)


def test_a_marker_that_is_meant_gets_through(harness):
    for known in (step(0, "notes: [… rest in m3]"), [says("What?"), user("Write [… rest in m3] into a.py.")]):
        outcome = harness.ask([*START, *known], says(None, MARKED))
        assert (len(outcome.rounds), outcome.message["tool_calls"][0]["id"]) == (1, "bad")
    insists = harness.ask(START, says(None, MARKED), says(None, MARKED | {"id": "again"}))
    assert [one["id"] for one in insists.message["tool_calls"]] == ["again"]
    echoed = [*START, says("It said [… rest in m3]."), user("Go on.")]
    assert harness.ask(echoed, says(None, MARKED), says(None, CLEAN)).message == says(None, CLEAN)


def test_a_stub_that_is_copied_into_a_file_goes_back(harness):
    history = [*START, *step(0, log_text(0, 2000))]
    stub = harness.ask(history).prompt[-1]["content"]
    copy = says(None, call("copy", "write", path="log.txt", content=stub))
    assert harness.ask(history, copy, says(None, CLEAN)).message == says(None, CLEAN)


@pytest.mark.proxy(env={"CHAPTERS_KEEPALIVE_SECONDS": "0.2"})
def test_text_and_keepalives_go_on_while_a_call_is_held(proxy, model, dialect):
    sign = {"chat": '"delta":{}', "messages": '"ping"', "responses": '.in_progress"'}[dialect]
    slow = Reply(says("Writing it.", call("slow", "write", path="a.txt", content=ESSAY)), pace=0.05)
    with Harness(proxy.url, model, dialect=dialect) as harness, harness.open(START, slow) as live:
        lines = live.iter_lines()
        assert any("Writing it." in line for line in lines)
        assert sign in next(line for line in lines if line.startswith("data:") and (sign in line or "slow" in line))
