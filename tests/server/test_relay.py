"""What the proxy has no reason to change arrives as it was sent, and a failure is never passed off as a reply."""

import json
import time

import httpx
import psutil
import pytest
from aiohttp import web

from tests.server.story import START, long_history
from tests.support.chat import SYSTEM, TOOLS, Harness, call, result, says, steps, user
from tests.support.model import ModelServer, Reply, cut_short, event, fails, fails_midway
from tests.support.process import wait_until

LONG = says("A reply that is long enough to need several pieces of a stream. 导出 🙂")
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


async def echo(request):
    return web.Response(status=201, body=request.path_qs.encode() + await request.read(), headers={"X-Made": "here"})


def always_stream(model, *events):
    """Have the model server answer every request with exactly these events."""

    async def answer(_):
        return web.Response(text="".join(events), content_type="text/event-stream")

    model.stop()
    model.chat_completions = answer
    model.start()


def piece(delta, finish=None, index=0):
    return event({"id": "a", "choices": [{"index": index, "delta": delta, "finish_reason": finish}]})


@both_ways
def test_a_short_conversation_passes_through_with_its_unknown_fields(harness, stream):
    history = [SYSTEM, user("Hello.") | {"name": "ada"}, *steps(2)]
    said = says("Two things.", call("a", "bash", command="ls"), call("b", "read", path="x"), reasoning_content="Hm.")
    reply = Reply(said, extra={"novel": {"a": 1}}, headers={"X-Request-Id": "r7"})
    outcome = harness.ask(history, reply, stream=stream, top_k=3, novel=[None], headers={"X-Trace": "t1"})
    assert outcome.ok
    assert (outcome.message, outcome.finish) == (said, "tool_calls")
    assert outcome.prompt == history
    assert (outcome.seen.body["top_k"], outcome.seen.body["novel"]) == (3, [None])
    assert outcome.seen.body["tools"][:-1] == TOOLS
    assert (outcome.seen.headers["X-Trace"], outcome.headers["X-Request-Id"]) == ("t1", "r7")
    assert all(one["novel"] == {"a": 1} for one in outcome.events)


@pytest.mark.model(routes=[web.route("*", "/anything/{rest:.*}", echo)])
def test_other_routes_pass_through(harness):
    answer = harness.client.put("/anything/a%2Fb?x=1&y=%20", content=b'{"a":  1}')
    assert (answer.status_code, answer.headers["X-Made"]) == (201, "here")
    assert answer.content.endswith(b'{"a":  1}')
    assert answer.content.startswith(b"/anything/a%2Fb?x=1&y=")
    assert harness.client.get("/v1/models").json()["data"][0]["id"] == "local"
    assert harness.client.get("/missing").status_code == 404


def test_unknown_events_survive(harness, model):
    always_stream(
        model,
        ": a comment\n\n",
        'event: novel\ndata: {"a": 1}\n\n',
        piece({"content": "Hi", "x": 1}),
        piece({}, "stop"),
    )
    raw = harness.ask(START).raw.decode()
    assert raw.startswith(': a comment\n\nevent: novel\ndata: {"a": 1}\n\n' + piece({"content": "Hi", "x": 1}))


@pytest.mark.model(fragment=1)
def test_text_streams_live_and_hanging_up_stops_the_model(harness, model, proxy):
    with harness.open(START, Reply(says("Live" + "." * 500), pace=0.1)) as live:
        assert any('"L"' in line for line in live.iter_lines())
    wait_until(lambda: model.generations[-1].hung_up, "the model to be stopped")
    proxy.wait_for_log("hung up")


@both_ways
def test_hanging_up_during_prefill_stops_the_model(harness, model, stream):
    harness.ask(START)
    model.script(Reply(delay=60))
    with pytest.raises(httpx.ReadTimeout):
        harness.client.post("/v1/chat/completions", json=harness.body(START, stream=stream), timeout=1)
    wait_until(lambda: model.generations[-1].hung_up, "the model to be stopped")


@pytest.mark.proxy(env={"CHAPTERS_KEEPALIVE_SECONDS": "0.2"})
def test_a_silent_prefill_is_bridged_by_empty_events(harness):
    outcome = harness.ask(START, Reply(LONG, delay=1))
    assert outcome.ok
    assert outcome.events[0]["choices"][0]["delta"] == {}
    assert outcome.message == LONG
    assert len({one["id"] for one in outcome.events}) == 1


@pytest.mark.proxy(env={"CHAPTERS_KEEPALIVE_SECONDS": "0.1"})
def test_waiting_for_a_whole_reply_costs_no_cpu(harness, proxy):
    harness.ask(START, stream=False)
    process = psutil.Process(proxy.process.pid)
    before = sum(process.cpu_times()[:2])
    assert harness.ask(START, Reply(LONG, delay=2), stream=False).message == LONG
    assert sum(process.cpu_times()[:2]) - before < 0.2


@both_ways
def test_the_servers_failures_keep_their_status_and_words(harness, stream):
    for status, reply in [
        (503, fails(503, "Out of order")),
        (429, fails(429, "Out of order")),
        (400, fails(400, "Out of order", "invalid_request_error")),
        (500, Reply(status=500, error="Out of order")),
    ]:
        outcome = harness.ask(START, reply, stream=stream)
        assert (outcome.status, outcome.error["message"], len(outcome.rounds)) == (status, "Out of order", 1)
        assert outcome.error["type"]


@both_ways
def test_a_reply_that_ends_early_is_an_error(harness, stream):
    for reply in (cut_short(LONG), cut_short(LONG, drop=False), fails_midway(LONG, "Out of memory")):
        outcome = harness.ask(START, reply, stream=stream)
        assert outcome.error["message"], outcome
        assert not outcome.done
        assert outcome.finish is None
        assert len(outcome.rounds) == 1
    assert harness.ask(START, LONG, stream=stream).message == LONG


def test_a_stream_that_ends_before_all_its_choices_is_an_error(harness, model):
    always_stream(model, piece({"content": "One"}), piece({"content": "Tw"}, index=1), piece({}, "stop"))
    assert not harness.ask(START, n=2).ok


def test_the_proxy_may_start_before_the_server(start_proxy):
    with ModelServer() as model:
        model.stop()
        with Harness(start_proxy(model.url).url, model) as harness:
            down = harness.ask(START)
            assert down.status == 502
            assert model.url in down.error["message"]
            model.loading = True
            model.start()
            assert harness.ask(START).status == 503
            model.loading = False
            assert harness.ask(START).ok


@pytest.mark.model(api_key="sk-very-secret-7319")
def test_the_key_reaches_every_call_and_is_kept_nowhere(harness, model, proxy, store):
    assert harness.ask(long_history()).ok
    assert "/tokenize" in {visit.path for visit in model.visits}
    assert {visit.headers["Authorization"] for visit in model.visits} == {f"Bearer {model.api_key}"}
    with Harness(proxy.url, model, api_key="wrong") as stranger:
        assert stranger.ask(START).status == 401
    proxy.stop()
    assert model.api_key not in proxy.log()
    assert not [path for path in store.rglob("*") if path.is_file() and model.api_key.encode() in path.read_bytes()]


def test_a_slow_reply_holds_up_no_other(harness, model):
    with harness.open(START, Reply(LONG, pace=30)):
        began = time.monotonic()
        assert harness.ask([SYSTEM, user("Something else.")]).ok
        assert time.monotonic() - began < 30


def request_with(*messages, **fields):
    return json.dumps({"model": "local", "messages": [*START, *messages]} | fields).encode()


def test_malformed_requests_are_refused_with_the_cause(harness):
    for body, cause in [
        (b"", "malformed"),
        (b'{"messages": [', "malformed"),
        (b"[]", "object"),
        (b"{}", "messages"),
        (b'{"messages": "hi"}', "messages"),
        (b'{"messages": [1]}', "message"),
        (b'{"messages": [{"role": "user", "content": "\xff"}]}', "malformed"),
        (b'{"messages": ' + b"[" * 100_000, "malformed"),
        (request_with({"content": "Hi."}), "role"),
        (request_with({"role": "assistant", "tool_calls": [7]}), "tool call"),
        (request_with(tools={}), "tools"),
    ]:
        outcome = harness.post(body)
        assert outcome.status == 400, body[:100]
        assert cause in outcome.error["message"]
        assert not outcome.rounds


def test_a_tool_schema_that_is_not_utf8_is_refused(harness):
    outcome = harness.post(request_with(tools=TOOLS).replace(b"shell", b"\xff"))
    assert outcome.status == 400, outcome


@pytest.mark.parametrize("depth", [450, 1200])
def test_deep_nesting_gets_an_answer_in_the_apis_shape(harness, depth):
    nested = "[" * depth + json.dumps("word " * 9000) + "]" * depth
    deep_call = {"id": "a", "type": "function", "function": {"name": "bash", "arguments": f'{{"a": {nested}}}'}}
    for body in (
        request_with(says(None, deep_call), result("a", "ok"), *steps(20), tools=TOOLS),
        request_with(says("Yes.", novel="HERE"), user("And?")).replace(b'"HERE"', nested.encode()),
    ):
        outcome = harness.post(body)
        assert outcome.status in (200, 400), outcome
        assert outcome.events


@pytest.mark.parametrize(
    "failure", ['error: {"code": 500, "message": "boom"}\n\n', event({"object": "error", "message": "boom"})]
)
def test_an_older_servers_failure_in_mid_stream_is_a_failure(harness, model, failure):
    always_stream(model, piece({"content": "Half an"}), failure, "data: [DONE]\n\n")
    outcome = harness.ask(START)
    assert outcome.error["message"] == "boom"
    assert outcome.finish is None


@pytest.mark.parametrize("index", [{}, {"index": 0}])
def test_calls_that_the_server_does_not_number_stay_apart(harness, model, index):
    calls = [call("a", "bash", command="ls"), call("r", "chapters_recall"), call("b", "bash", command="pwd")]
    always_stream(model, *(piece({"tool_calls": [each | index]}) for each in calls), piece({}, "tool_calls"))
    assert harness.ask(START).message["tool_calls"] == calls[::2]


def test_a_refusal_keeps_its_headers(harness):
    refusal = fails(429, "Slow down.")
    refusal.headers["Retry-After"] = "30"
    assert harness.ask(START, refusal).headers["retry-after"] == "30"


def test_a_proxy_in_front_of_itself_does_not_start(proxy):
    refused = proxy.cli("serve", "--upstream", f"http://localhost:{proxy.port}/v1", "--port", proxy.port)
    assert refused.returncode != 0
    assert "is this proxy itself" in refused.stderr
