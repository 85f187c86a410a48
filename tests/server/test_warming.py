"""The extra prompts that keep a real llama-server's cache hot."""

import pytest

from tests.support.chat import Harness, log_text, says, steps, system, user
from tests.support.llama import PLAIN_TEXT
from tests.support.process import wait_until

HEADER = system(f"You are a coding agent.\n{log_text('rules', 70)}")  # about 1,400 tokens, and 500 of tools


def cached(outcome):
    return outcome.usage["prompt_tokens_details"]["cached_tokens"]


def first_continuation(outcomes):
    sizes = [outcome.usage["prompt_tokens"] for outcome in outcomes]
    return next(outcomes[at] for at in range(1, len(sizes)) if sizes[at] < sizes[at - 1])


@pytest.mark.parametrize("warm", [True, False])
@pytest.mark.parametrize("kind", [pytest.param(k, marks=pytest.mark.llama(model=k)) for k in ("hybrid", "swa")])
def test_priming_keeps_the_header_across_a_continuation(llama, start_proxy, kind, warm):
    with Harness(start_proxy(llama.url, env={"CHAPTERS_WARM": str(warm)}).url, **PLAIN_TEXT) as harness:
        outcomes = harness.play([HEADER, user(log_text("task", 100)), *steps(5)])
    assert (cached(first_continuation(outcomes)) > 1700) == warm


@pytest.mark.llama(model="hybrid")
def test_priming_again_and_again_does_not_abort_a_hybrid_model(llama_harness):
    assert all(llama_harness.ask([HEADER, user(f"Task {number}.")]).ok for number in range(4))


@pytest.mark.parametrize("warm", [True, False])
@pytest.mark.parametrize("slots", [pytest.param(n, marks=pytest.mark.llama(flags=["-np", n])) for n in ("1", "-1")])
def test_a_side_request_does_not_cost_the_conversation_its_cache(llama, start_proxy, slots, warm):
    history = [HEADER, user("Find the lost rows."), *steps(3)]
    with Harness(start_proxy(llama.url, env={"CHAPTERS_WARM": str(warm)}).url, **PLAIN_TEXT) as harness:
        before = harness.play(history)[-1].usage["prompt_tokens"]
        harness.ask([HEADER, user("Something else.")])
        after = harness.ask([*history, *steps(1, start=3, lines=2)])
    assert (cached(after) >= before - 5) == warm


@pytest.mark.llama(model="hybrid")
def test_a_turn_that_ends_near_the_limit_is_continued_while_the_person_reads(llama, llama_proxy, llama_harness):
    history = [HEADER, user("Find the lost rows."), *steps(4)]
    last = llama_harness.ask(history)
    llama_proxy.wait_for_log("between turns")
    wait_until(lambda: len(llama.tasks()) == 3)  # the header, the request, and the new view
    after = llama_harness.ask([*history, last.message, user("Go on.")])
    assert after.usage["prompt_tokens"] < last.usage["prompt_tokens"] / 2
    assert after.usage["prompt_tokens"] - cached(after) < 40


def test_warming_gives_way_and_the_view_is_the_same_however_soon_the_next_request_comes(harness, model):
    history = [HEADER, user("Find the lost rows."), *steps(8), says("Found them.")]
    harness.play(history)
    after = harness.ask([*history, user("Go on.")])
    assert "### Current request (m1)" in after.prompt_text and after.prompt[-1] == user("Go on.")
