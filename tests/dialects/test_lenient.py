"""What a lenient server would take goes to it as it was sent."""

import json

import pytest

from chapters.dialects import DIALECTS
from chapters.dialects.base import Prompt
from tests.support.chat import SYSTEM, call, log_text, result, says, steps, user

ASK = user("Add them.")
CUSTOM = {"id": "a", "type": "custom", "custom": {"name": "patch", "input": "*** Begin Patch"}}
HISTORIES = [
    *(("chat", [ASK, says("print(42)"), {"role": role, "content": "42"}]) for role in ("ipython", "observation", "x")),
    ("chat", [ASK, {"role": "model", "content": "42"}, ASK]),
    ("chat", [{"role": "control", "content": "thinking"}, SYSTEM, ASK]),
    ("chat", [{"role": "Alice", "content": "Hi."}, {"role": "Bob", "content": "Hello."}]),
    ("chat", [ASK, says(None, CUSTOM), result("a", "Patched.")]),
    ("chat", [ASK, says(None, call(7, "add")), result(7, {"sum": 42})]),
    ("chat", [user(["Add", "them."]), says("42", tool_calls={}), user(42)]),
    ("messages", [ASK, says([{"type": "tool_use", "name": "add", "input": {}}]), user([{"type": "tool_result"}])]),
    ("messages", [user(["Add them."]), says("print(42)"), {"role": "ipython", "content": "42"}]),
    ("responses", [ASK, {"type": "function_call", "name": "add", "arguments": {}}, {"type": "function_call_output"}]),
    ("responses", [ASK, says("print(42)"), {"role": "ipython", "content": "42"}]),
]


def taken(name, history, **fields):
    dialect = DIALECTS[name]
    request = dialect.parse(json.dumps({"input" if name == "responses" else "messages": history, **fields}).encode())
    return dialect, request, [message for _, message in dialect.read(request.items)]


def sent_on(dialect, request, messages, limit=None):
    return json.loads(dialect.body(request, Prompt(request.header, messages), limit, {}))


@pytest.mark.parametrize(("name", "history"), HISTORIES)
def test_an_unusual_history_is_sent_as_it_came_and_means_the_same_when_rewritten(name, history):
    dialect, request, messages = taken(name, history)
    assert list(sent_on(dialect, request, messages).values()) == [history]
    assert dialect.as_chat(request, Prompt(request.header, messages))
    (rewritten,) = sent_on(dialect, request, [message.but() for message in messages]).values()
    assert [item.get("role") for item in rewritten] == [item.get("role") for item in history]
    assert [message.document for message in taken(name, rewritten)[2]] == [message.document for message in messages]


def test_a_custom_call_is_rewritten_as_one():
    dialect, request, (message,) = taken("chat", [says(None, CUSTOM)])
    assert sent_on(dialect, request, [message.but()])["messages"][0]["tool_calls"] == [CUSTOM]


@pytest.mark.parametrize(
    ("given", "read", "sent"), [("3", 3, "3"), (3.0, 3, 3.0), ("900", 900, 50), ("many", None, "many"), (-1, None, -1)]
)
def test_an_output_limit_is_read_in_any_form(given, read, sent):
    dialect, request, messages = taken("chat", [ASK], max_tokens=given, n="1", response_format="text", model=None)
    assert request.output_limit == read
    assert sent_on(dialect, request, messages, 50)["max_tokens"] == sent


@pytest.mark.parametrize(("given", "meant"), [("true", True), (1, True), ("false", False), (0, False)])
def test_the_server_and_the_proxy_agree_on_streaming(given, meant):
    dialect, request, messages = taken("chat", [ASK], stream=given, stream_options=[])
    assert request.stream is sent_on(dialect, request, messages)["stream"] is meant


@pytest.mark.model(strict=False)
def test_a_templates_own_roles_go_through_continuations(harness):
    control = {"role": "control", "content": "thinking"}
    history = [SYSTEM, control, ASK, *steps(2)]
    for number in range(20):
        history += [{"role": "model", "content": f"check({number})"}, {"role": "ipython", "content": log_text(number)}]
    prompt = harness.ask(history).prompt
    assert len(prompt) < len(history)
    assert prompt[:2] == [SYSTEM, control]
    assert prompt[-2:] == history[-2:]
