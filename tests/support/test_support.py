"""The stand-ins behave as the real server does, and the forcing fields work on it. No proxy is involved."""

import json

import httpx
import pytest

from tests.support import tokens
from tests.support.chat import SYSTEM, TOOLS, Harness, call, log_text, result, says, step, steps, tool, user
from tests.support.llama import CALL_BASH, CALL_RECALL, CALL_RECALL_FOREVER, PLAIN_TEXT, LlamaServer, Task
from tests.support.model import ModelServer, Reply, cut_short, fails, fails_midway
from tests.support.process import wait_until

HISTORY = [SYSTEM, user("Find why the export drops rows."), *steps(2)]
LONG = says("A reply long enough to need several pieces of a stream.")
RECALL = tool("chapters_recall", "Read the archive.", "query", "ref", "lines")
RECALL["function"]["parameters"]["required"] = []
REFUSED = [
    ([user("a"), user("b")], 400, "a user message may not follow a user message"),
    ([user("a"), *step(0), user("b")], 400, "a user message may not follow a tool message"),
    ([SYSTEM, SYSTEM, user("a")], 400, "a system message may only come first"),
    ([SYSTEM, says(), user("a")], 400, "a user message must come before the first reply"),
    ([user("a"), result("call0", "b")], 400, "a tool result must follow its call"),
    ([user("a\ud800")], 500, "parse_error"),
    ([user("a"), says(None, call("c", "bash", command="\ud800")), result("c", "b")], 500, "tool call arguments"),
    ([user(log_text(0, 2000))], 400, "exceeds the available context size (8192 tokens)"),
]


@pytest.fixture
def direct(model):
    with Harness(model.url, model) as harness:
        yield harness


@pytest.mark.parametrize("kind", ["model", "llama"])
def test_both_servers_refuse_the_same_requests(kind, request):
    with Harness(request.getfixturevalue(kind).url, **PLAIN_TEXT) as harness:
        for history, status, words in REFUSED:
            outcome = harness.ask(history)
            assert outcome.status == status, words
            assert words in outcome.error["message"]


def test_the_tokenizer_loses_nothing():
    text = "def f(x):\n\treturn x.y_z  # 导出 🙂\0<|im_end|>\n"
    assert tokens.truncate(text, 1000) == text
    assert tokens.count("导出丢失") == 4


@pytest.mark.parametrize("stream", [True, False])
def test_an_appended_step_is_all_that_is_prefilled(direct, stream):
    first, second, third = direct.play(HISTORY, stream=stream)
    assert [first.message, second.message, third.message] == [HISTORY[2], HISTORY[4], says()]
    assert third.prompt == HISTORY
    assert third.seen.cached > second.usage["prompt_tokens"]
    assert third.usage["prompt_tokens_details"]["cached_tokens"] == third.seen.cached
    assert not third.seen.broke_prefix


def test_the_output_limit_cuts_a_reply(direct):
    outcome = direct.ask(HISTORY, LONG, max_tokens=2)
    assert (outcome.text, outcome.finish) == ("A reply", "length")


@pytest.mark.parametrize("stream", [True, False])
def test_scripted_faults(direct, stream):
    assert direct.ask(HISTORY, fails(503, "Loading model"), stream=stream).status == 503
    assert direct.ask(HISTORY, fails_midway(LONG, "Out of memory"), stream=stream).error["message"] == "Out of memory"
    assert direct.ask(HISTORY, cut_short(LONG), stream=stream).broken


def test_a_stream_can_end_politely_but_early(direct):
    outcome = direct.ask(HISTORY, cut_short(LONG, drop=False))
    assert (outcome.broken, outcome.done, outcome.text) == (False, False, LONG["content"][:16])


def test_hanging_up_is_noticed(direct, model):
    with direct.open(HISTORY, Reply(LONG, pace=5)) as live:
        next(live.iter_lines())
    wait_until(lambda: model.visits[-1].hung_up, timeout=2)


@pytest.mark.model(flavour="vllm", api_key="secret")
def test_vllm_wants_its_key_and_room_for_the_reply(direct, model):
    assert direct.ask(HISTORY).status == 401
    with Harness(model.url, model, api_key="secret") as harness:
        counted = harness.client.post("/tokenize", json=harness.body(HISTORY)).json()["count"]
        assert harness.ask(HISTORY).usage["prompt_tokens"] == counted
        assert "maximum context length" in harness.ask(HISTORY, max_tokens=8000).error["message"]


def test_a_restart_keeps_the_port_and_empties_the_cache():
    with ModelServer(flavour="plain") as model, Harness(model.url, model) as harness:
        harness.ask(HISTORY)
        model.stop()
        with pytest.raises(httpx.ConnectError):
            harness.ask(HISTORY)
        model.start()
        assert harness.ask(HISTORY).seen.cached == 0
        assert harness.client.get("/props").status_code == 404


@pytest.mark.parametrize("name", ["tiny", "hybrid", "swa"])
def test_a_random_model_says_what_it_is_forced_to(name):
    forced = [
        (CALL_RECALL, "chapters_recall", {"query": "export"}),
        (CALL_RECALL_FOREVER, "chapters_recall", {"query": "export"}),
        (CALL_BASH, "bash", {"command": "ls"}),
    ]
    with LlamaServer(name) as llama, Harness(llama.url, tools=[*TOOLS, RECALL], max_tokens=200) as harness:
        assert harness.ask(HISTORY, **PLAIN_TEXT).text == "Done"
        for stream in (True, False):
            for fields, called, arguments in forced:
                outcome = harness.ask(HISTORY, stream=stream, **fields)
                made = [one["function"] for one in outcome.message["tool_calls"]]
                assert [(one["name"], json.loads(one["arguments"])) for one in made] == [(called, arguments)]
                assert outcome.finish == "tool_calls"


def test_the_real_servers_log_agrees_with_its_usage(llama):
    with Harness(llama.url, **PLAIN_TEXT) as harness:
        outcomes = harness.play(HISTORY)
        llama.restart()
        outcomes.append(harness.ask(HISTORY))
        harness.ask([user(log_text(0, 2000))])
    sizes = [(one.usage["prompt_tokens"], one.usage["prompt_tokens_details"]["cached_tokens"]) for one in outcomes]
    assert llama.tasks() == [Task(prompt, prompt - cached, 2) for prompt, cached in sizes]
    assert llama.metrics()["prompt_tokens_total"] == llama.count(harness.body(HISTORY)) == sizes[-1][0]
    assert llama.overflows() == 1
