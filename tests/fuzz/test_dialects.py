"""Requests and answers in each dialect, well formed and then spoiled."""

import json
from itertools import chain

import pytest
from hypothesis import strategies as st

from chapters import codec
from chapters.conversation.identity import Scope, fingerprint
from chapters.dialects import DIALECTS, sse
from chapters.dialects.base import Prompt
from chapters.engine.intake import Intake
from chapters.errors import ChaptersError, ServerError
from chapters.recall import tool as recall
from chapters.store import lineage
from chapters.store.database import Store
from chapters.window.view import Entry, View
from tests.support.chat import SYSTEM, TOOLS, call, result, says, step, user
from tests.support.dialects import TRANSLATED
from tests.support.model import deltas
from tests.support.strategies import ANY_TEXT, damaged, fuzzed, json_of, spoiled

PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
JUNK = json_of(
    *("type", "role", "content", "text", "user", "assistant", "system", "tool", "message", "tool_use", "tool_result"),
    *("thinking", "reasoning", "function_call", "function_call_output", "custom_tool_call", "output", "input", "id"),
)
MISSHAPEN = ValueError, LookupError, TypeError, AttributeError  # which the exchange reports as the server's fault

pytestmark = pytest.mark.parametrize("name", DIALECTS)


@pytest.fixture
def opened(store):
    return Store(store)


def body_of(name, history):
    body = {"model": "local", "messages": [SYSTEM, *history], "tools": TOOLS[:1], "max_tokens": 99, "stream": True}
    return TRANSLATED[name].request(body) if name in TRANSLATED else body


def conversation(text):
    asked = says(text, call("a", "bash", command=text), call("b", "bash"), reasoning_content=f"So {text}")
    shown = [{"type": "text", "text": f"See {text}"}, PICTURE]
    return [user(shown), asked, result("a", text), result("b", shown), says(f"Done {text}"), user(f"Now {text}")]


def meaning(messages):
    return [(fingerprint(message), message.text, message.reasoning) for message in messages]


def read(dialect, body):
    request = dialect.parse(body)
    return request, [message for _, message in dialect.read(request.items)]


@fuzzed(text=ANY_TEXT, extra=json_of(), layout=st.sampled_from([{}, {"indent": 2}]))
def test_a_request_is_put_together_again_as_it_came_and_rewritten_with_the_same_meaning(name, text, extra, layout):
    dialect, sent = DIALECTS[name], body_of(name, conversation(text)) | {"unknown": extra}
    request, messages = read(dialect, json.dumps(sent, **layout).encode())
    again = json.loads(dialect.body(request, Prompt(request.header, messages), None, {}))
    assert {field: again[field] for field in again if field != "stream_options"} == sent
    rewritten = dialect.body(request, Prompt(request.header, [message.but() for message in messages]), None, {})
    assert meaning(read(dialect, rewritten)[1]) == meaning(messages)


@fuzzed(data=st.data())
def test_a_spoiled_request_is_refused_by_name_or_else_can_be_stored_counted_and_sent(name, opened, data):
    dialect, sound = DIALECTS[name], body_of(name, conversation("x"))
    once = spoiled(sound, JUNK)
    twice = once.flatmap(lambda body: spoiled(body, JUNK))
    body = data.draw(once.map(codec.dumps) | twice.map(codec.dumps) | damaged(codec.dumps(sound)))
    try:
        arrival = Intake(opened).take(dialect, Scope(codec.sha256(body), "", name), body)
    except ChaptersError as error:
        assert error.status == 400 and str(error).startswith("The request is malformed: ")
        return
    if arrival:
        request, messages = arrival.request, arrival.sent
        assert meaning(lineage.load(opened, arrival.history.conversation).messages) == meaning(arrival.history.messages)
        for shown in (messages, [message.but() for message in messages]):
            prompt = Prompt(request.header, shown, [recall.TOOL])
            assert "messages" in dialect.as_chat(request, prompt)
            assert codec.split_object(dialect.body(request, prompt, 50, {})).keys() >= request.fields.keys()
        dialect.relay(request, ())


EDITS = ("append", "append", "append", "retry", "rewind", "change", "remove", "repeat", "respace", "echo")


@fuzzed(edits=st.lists(st.tuples(st.sampled_from(EDITS), st.integers(0, 99), ANY_TEXT), min_size=2, max_size=6))
def test_comparing_with_earlier_requests_gives_what_parsing_gives(name, opened, monkeypatch, edits):
    monkeypatch.setattr("chapters.engine.intake._LONG_BODY", 0)
    dialect, intake, layout = DIALECTS[name], Intake(opened), {}
    history = [user("Go on."), says("Done.")] * 4 + [user("Go on.")]
    for edit, number, text in [("retry", 0, ""), *edits]:
        at = number % len(history)
        history = {
            "append": [*history, *[step(number, text), [says("Done."), user("Go on.")], [says(text)]][number % 3]],
            "rewind": history[: at + 1],
            "change": [*history[:at], history[at] | {"content": text}, *history[at + 1 :]],
            "remove": history[:at] + history[at + 1 :] or history,
            "repeat": history[: at + 1] + history[at:],
        }.get(edit, history)
        layout = [{}, {"separators": (",", ":")}, {"indent": 1}][number % 3] if edit == "respace" else layout
        sent = body_of(name, history)
        body = json.dumps({"unknown": sent} | sent if edit == "echo" else sent, **layout).encode()
        arrival, (request, messages) = intake.take(dialect, Scope("owner", "", name), body), read(dialect, body)
        assert meaning(arrival.sent) == meaning(messages)
        entries = tuple(Entry(n) for n, message in enumerate(arrival.history.messages, 1) if not message.omitted)
        shown = View(request.header, entries).messages(arrival.history.messages, arrival.attached)
        whole = map(fingerprint, shown)
        assert all(fingerprint(message) in whole for message in messages)  # in order, among any that were dropped
        sendable = (dialect.body(one, Prompt(one.header, ()), None, {}) for one in (arrival.request, request))
        assert json.loads(next(sendable)) == json.loads(next(sendable))


def answer_of(name, stream):
    """A server's answer with words, reasoning, a hidden call and a real one: its events, or else the whole of it."""
    said = says("Hi.", call("a", recall.TOOL.name), call("b", "bash", command="ls"), reasoning_content="So.")
    usage = {
        "prompt_tokens": 9,
        "completion_tokens": 5,
        "total_tokens": 14,
        "prompt_tokens_details": {"cached_tokens": 1},
    }
    if name in TRANSLATED:
        whole = TRANSLATED[name].answer("1", said, "tool_calls", usage, llama=False)
        return list(chain(*TRANSLATED[name].events(whole, said, 99, llama=False))) if stream else [whole]
    ending = {
        "choices": [{"index": 0, "delta" if stream else "message": {} if stream else said, "finish_reason": "stop"}]
    }
    chunks = [{"id": "1", "choices": [{"index": 0, "delta": delta}]} for delta in deltas(said, 99) if stream]
    return [
        *chunks,
        ending | {"usage": usage, "timings": {"cache_n": 1, "prompt_n": 8, "predicted_n": 5, "prompt_ms": 2}},
    ]


@fuzzed(stream=st.booleans(), data=st.data())
def test_a_spoiled_answer_is_refused_as_it_arrives_or_else_makes_a_reply(name, stream, data):
    dialect = DIALECTS[name]
    relay = dialect.relay(
        dialect.parse(codec.dumps(body_of(name, [user("Go.")]) | {"stream": stream})), [recall.TOOL.name]
    )
    relay.begin()
    try:
        for part in data.draw(spoiled(answer_of(name, stream), JUNK)):
            relay.event(sse.event_of(part)) if stream else relay.whole(codec.dumps(part))
    except (ServerError, *MISSHAPEN):
        return
    if relay.round.complete:
        assert all(count is None or isinstance(count, int | float) for count in vars(relay.round.usage).values())
        assert fingerprint(relay.message()) and relay.round.message().weight
        assert relay.finish()
