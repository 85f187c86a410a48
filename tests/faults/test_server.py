"""A model server that dies, comes back changed, or has no room for another request."""

import pytest

from tests.server.story import START, long_history, toc_of
from tests.support.chat import Harness, Outcome, says, step, steps
from tests.support.llama import ENDLESS_TEXT
from tests.support.model import Reply, fails, fails_midway

POOL_IS_FULL = "Context size has been exceeded."


def interrupted(harness, history, interruption, *replies, **fields):
    """The outcome of a request when `interruption` comes after the first bytes of its reply."""
    with harness.open(history, *replies, **fields) as live:
        pieces = live.iter_bytes()
        first = next(pieces)
        interruption()
        return Outcome(live.status_code, live.headers, first + b"".join(pieces), dialect=harness.dialect)


@pytest.mark.parametrize("dialect", ["chat", "messages", "responses"])
def test_a_server_that_dies_in_mid_stream_gives_an_error_and_the_retry_the_same_view(proxy, model, dialect):
    with Harness(proxy.url, model, dialect=dialect) as harness:
        outcome = interrupted(harness, long_history(), model.stop, Reply(says("word " * 1000), pace=1))
        assert b"before its answer was complete" in outcome.raw
        assert not outcome.ok
        prompt = model.generations[-1].messages
        assert harness.ask(long_history()).status == 502
        model.start()
        retried = harness.ask(long_history())
        assert retried.ok
        assert retried.prompt == prompt


@pytest.mark.llama(window=65_536)
def test_a_real_server_is_killed_and_comes_back_with_a_smaller_window(llama, llama_harness):
    history = [*START, *steps(6)]
    outcome = interrupted(llama_harness, history, llama.kill, max_tokens=50_000, **ENDLESS_TEXT)
    assert "before its answer was complete" in outcome.error["message"]
    llama.window = 4096
    llama.start()
    assert llama_harness.ask(history).text == "Done"
    assert llama.overflows() == 0


def test_a_restart_that_no_request_saw_is_noticed(harness, model):
    history = [*START, *steps(6)]
    assert not toc_of(harness.ask(history))

    def restart(window):
        model.stop()
        model.window = window
        model.start()

    restart(4096)
    smaller = harness.ask(history)
    assert smaller.ok and toc_of(smaller)
    restart(32_768)
    assert harness.ask([*history, *steps(20, start=6)]).prompt == [*smaller.prompt, *steps(20, start=6)]


def test_a_pool_that_stays_full_is_an_error_that_costs_the_view_nothing(harness):
    history = [*START, *steps(4)]
    midway = harness.ask(history, fails_midway(says("word " * 100), POOL_IS_FULL))
    assert (midway.error["message"], len(midway.rounds)) == (POOL_IS_FULL, 1)  # a retry would say the start twice
    refused = harness.ask(history, *[fails(500, POOL_IS_FULL)] * 50)
    assert (refused.status, refused.error["message"], len(refused.rounds)) == (500, POOL_IS_FULL, 5)
    assert harness.ask([*history, *step(4)]).prompt == [*history, *step(4)]
