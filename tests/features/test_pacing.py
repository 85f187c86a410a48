"""The proxy continues before the window is full only on a machine where depth is dear."""

from itertools import pairwise

import pytest

from tests.support import model as scripted
from tests.support.chat import SYSTEM, log_text, says, step, steps, user

pytestmark = pytest.mark.model(window=131_072)

HISTORY = [SYSTEM, user("Check all the parts.")]
for number in range(28):
    asked, output = step(number, lines=130)
    HISTORY += [says(f"Part {number} is next. " * 8, *asked["tool_calls"]), output]


@pytest.fixture
def machine(monkeypatch):
    def slowing(halves_at):
        def timings(visit):
            drag = 1 + visit.prompt_tokens / halves_at
            return plain(visit) | {"prompt_ms": visit.uncached * drag / 2, "predicted_ms": visit.generated * drag * 12}

        plain = scripted.timings
        monkeypatch.setattr(scripted, "timings", timings)

    return slowing


def first_cut(outcomes):
    """The size of the last prompt before the first continuation, if there was one."""
    sizes = [outcome.seen.prompt_tokens for outcome in outcomes]
    return next((size for size, following in pairwise(sizes) if following < size), None)


def test_a_dear_depth_is_cut_past_32k_and_its_curve_outlasts_a_restart(harness, proxy, machine):
    machine(halves_at=5000)
    assert 28_000 < first_cut(harness.play(HISTORY)) < 50_000
    proxy.restart()
    assert "## Conversation TOC" in harness.ask([SYSTEM, user("Check them again."), *HISTORY[2:]]).prompt_text


def test_a_long_request_that_every_continuation_keeps_is_not_cut_again_and_again(harness, machine):
    machine(halves_at=5000)
    harness.play(HISTORY[:40])
    history = [SYSTEM, user(f"Explain this log.\n{log_text('pasted', 3600)}"), *steps(4, lines=5)]
    outcomes = harness.play(history)
    assert outcomes[0].seen.prompt_tokens > 32_768
    assert not any("## Conversation TOC" in outcome.prompt_text for outcome in outcomes)


def test_a_free_depth_fills_the_window(harness, machine):
    machine(halves_at=10**9)
    assert first_cut(harness.play(HISTORY)) is None


@pytest.mark.proxy(env={"CHAPTERS_FILL_WINDOW": "true"})
def test_a_setting_always_fills_the_window(harness, machine):
    machine(halves_at=5000)
    assert first_cut(harness.play(HISTORY)) is None
