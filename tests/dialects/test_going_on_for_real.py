"""A reply that fills the window of a real llama-server, whose template refuses any doubtful order of messages."""

import random

import pytest

from tests.support.chat import SYSTEM, TOOLS, Harness, says, user
from tests.support.dialects import DIALECTS
from tests.support.llama import forced_call

DIGITS = "".join(random.Random(0).choices("0123456789", k=700))  # a token each

pytestmark = pytest.mark.proxy(env={"CHAPTERS_WARM": "false"})


@pytest.fixture(params=DIALECTS)
def dialect(request):
    return request.param


def nearly_full(name):
    """About 1,500 tokens of chat."""
    turns = [message for number in range(7) for message in (user(f"Say {number}."), says(str(number) * 195))]
    return [SYSTEM, *turns, user(f"Now the long one, {name}.")]


@pytest.mark.llama(window=2048, flags=["--grammar", f'root ::= "{DIGITS}"'])
def test_a_model_that_starts_again_is_heard_once(llama, llama_proxy, dialect):
    with Harness(llama_proxy.url, dialect=dialect, tools=None) as harness:
        for stream, limit in ((True, 32_000), (False, 32_000), (True, None)):
            history, before = nearly_full(f"{stream} {limit}"), len(llama.tasks())
            outcome = harness.ask(history, stream=stream, max_tokens=limit)
            cut, _ = llama.tasks()[before:]
            assert (outcome.text, outcome.finish) == (DIGITS, "stop")
            assert cut.prompt + cut.generated >= llama.window - 16
            assert harness.ask([*history, outcome.message, user("Thanks.")], max_tokens=1).ok
    assert llama.overflows() == 0


@pytest.mark.llama(window=1024)
@pytest.mark.parametrize(("dialect", "stream"), [("chat", True), ("responses", False)])
def test_a_call_that_never_ends_never_reaches_the_harness(llama, llama_proxy, dialect, stream):
    """Messages is left out, since llama.cpp drops `logit_bias` from its requests."""
    endless = forced_call("bash", "command", "ls", tool_choice="auto") | {"presence_penalty": 0}
    with Harness(llama_proxy.url, dialect=dialect, tools=TOOLS[:1], stream=stream) as harness:
        outcome = harness.ask([SYSTEM, user(f"List {DIGITS[:380]}.")], max_tokens=400, **endless)
    assert outcome.ok
    cut, last = llama.tasks()
    assert "tool_calls" not in outcome.message
    assert cut.generated + last.generated == 400
    assert llama.overflows() == 0
