"""A reply that fills the window of a real llama-server, whose template refuses any doubtful order of messages."""

import random

import pytest

from tests.support.chat import SYSTEM, TOOLS, Harness, says, user
from tests.support.llama import forced_call

DIGITS = "".join(random.Random(0).choices("0123456789", k=380))  # a token each

pytestmark = pytest.mark.proxy(env={"CHAPTERS_WARM": "false"})


@pytest.mark.llama(window=1024, flags=["--grammar", f'root ::= "{DIGITS}"'])
@pytest.mark.parametrize(
    ("dialect", "stream", "limit"), [("chat", True, None), ("messages", False, 32_000), ("responses", True, None)]
)
def test_a_model_that_starts_again_is_heard_once(llama, llama_proxy, dialect, stream, limit):
    turns = [message for number in range(7) for message in (user(f"Say {number}."), says(str(number) * 90))]
    with Harness(llama_proxy.url, dialect=dialect, tools=None, stream=stream) as harness:
        outcome = harness.ask([SYSTEM, *turns, user("Now the long one.")], max_tokens=limit)
    cut, *later = llama.tasks()
    assert (outcome.text, outcome.finish) == (DIGITS, "stop")
    assert cut.prompt + cut.generated >= llama.window - 16
    assert later[-1].generated > len(DIGITS)
    assert llama.overflows() == 0


@pytest.mark.llama(window=1024)
@pytest.mark.parametrize(("dialect", "stream"), [("chat", True), ("responses", False)])
def test_a_call_that_never_ends_never_reaches_the_harness(llama, llama_proxy, dialect, stream):
    """Messages is left out, since llama.cpp drops `logit_bias` from its requests."""
    endless = forced_call("bash", "command", "ls", tool_choice="auto") | {"presence_penalty": 0}
    with Harness(llama_proxy.url, dialect=dialect, tools=TOOLS[:1], stream=stream) as harness:
        outcome = harness.ask([SYSTEM, user(f"List {DIGITS}.")], max_tokens=400, **endless)
    assert outcome.ok
    cut, last = llama.tasks()
    assert "tool_calls" not in outcome.message
    assert cut.generated + last.generated == 400
    assert llama.overflows() == 0
