"""No prompt is larger than the window, and a reply always has room."""

import random
import re

import pytest

from tests.server.story import START, TASK, continuations, long_history, picture
from tests.support.chat import SYSTEM, Harness, log_text, says, step, steps, system, user
from tests.support.model import fails
from tests.support.store import requests


@pytest.mark.parametrize("window", [1024, 2048, 4096])
@pytest.mark.parametrize("flavour", ["llama", "vllm", "plain"])
def test_small_windows_never_overflow(model, start_proxy, flavour, window):
    model.stop()
    model.window, model.flavour = window, flavour
    model.start()
    history = list(START)
    for number, lines in enumerate([3, 10, 40, 5, 300, 20, 8, 60, 2, 15] * 2):
        history += step(number, lines=lines)
    flags = ["--window", window] if flavour == "plain" else []
    with Harness(start_proxy(model.url, *flags).url, model) as harness:
        outcomes = harness.play(history)
    assert not model.overflows
    assert continuations(outcomes)
    assert all(TASK in one.prompt_text and one.finish != "length" for one in outcomes)


@pytest.mark.model(flavour="plain")
def test_an_unknown_window_is_never_guessed(harness):
    outcome = harness.ask(START)
    assert outcome.status == 400
    assert "--window" in outcome.error["message"]
    assert not outcome.rounds


@pytest.mark.model(flavour="plain")
@pytest.mark.proxy("--window", 8192)
def test_the_estimate_copes_when_the_text_turns_dense(harness, model):
    pick, history = random.Random(1), [*START, *steps(5)]
    for number in range(5, 35):
        chinese = "".join(chr(0x4E00 + pick.randrange(3000)) for _ in range(900))
        history += step(number, [chinese, pick.randbytes(600).hex(), "a b c d " * 200][number // 4 % 3])
    assert continuations(harness.play(history))
    assert not model.overflows


def test_both_output_limits_are_clamped_to_what_is_left(harness, model):
    for name in ("max_tokens", "max_completion_tokens"):
        seen = harness.ask([*START, *steps(4)], **{"max_tokens": None, name: 100_000}).seen
        assert 1000 < seen.body[name] <= model.window - seen.prompt_tokens
    assert harness.ask(START, max_tokens=50).seen.body["max_tokens"] == 50
    assert "max_tokens" not in harness.ask(START, max_tokens=None).seen.body


def test_a_large_output_limit_is_not_taken_for_the_reserve(harness):
    history = [*START, *steps(6)]
    assert harness.ask(history, max_tokens=32_000).prompt == history


def test_images_count(harness, model):
    history = [SYSTEM]
    for number in range(16):
        history += [user([{"type": "text", "text": f"And screen {number}?"}, picture(number)[0]]), says("Fine.")]
    outcomes = harness.play(history)
    assert continuations(outcomes)
    assert not model.overflows
    assert all(picture(number)[0] in one.prompt[-1]["content"] for number, one in enumerate(outcomes))


@pytest.mark.model(window=4096, advertised_window=16_384)
def test_an_overflow_teaches_the_true_window(harness, model, store):
    harness.play(long_history())
    assert len(model.overflows) == 1
    assert requests(store)[-1]["window"] == 4096


def test_retries_after_an_overflow_are_bounded(harness):
    too_long = fails(400, "the request exceeds the available context size", "exceed_context_size_error")
    outcome = harness.ask([*START, *steps(6)], *[too_long] * 50)
    assert outcome.status == 400
    assert 1 < len(outcome.rounds) < 10
    assert outcome.seen.prompt_tokens < outcome.rounds[0].prompt_tokens


def test_a_full_slot_pool_is_retried_without_shrinking(harness, store):
    history = [*START, *steps(4)]
    outcome = harness.ask(history, fails(500, "Context size has been exceeded."), says("Now."))
    assert outcome.text == "Now."
    assert [one.messages for one in outcome.rounds] == [history, history]
    assert requests(store)[-1]["window"] == 8192


@pytest.mark.proxy(env={"CHAPTERS_WARM": "false"})
def test_a_reply_that_the_window_ended_has_more_room_next_time(harness):
    history, essay = [*START, *steps(7)], says("word " * 3500)
    first = harness.ask(history, essay)
    assert len(first.rounds) == 2
    again = harness.ask(history, essay)
    assert (len(again.rounds), again.message) == (1, essay)


def test_only_a_header_that_leaves_no_room_is_refused(harness, model):
    outcome = harness.ask([system(log_text(0, 900)), user(TASK)])
    sizes = [int(size.replace(",", "")) for size in re.findall(r"\d[\d,]*\d", outcome.error["message"])]
    assert (outcome.status, outcome.rounds) == (400, [])
    assert model.window in sizes
    assert max(sizes) > model.window
    assert "larger context" in outcome.error["message"]

    harness.play([system(log_text(0, 500)), user(TASK), *steps(8)])
    assert not model.overflows
