"""The decisions at the window's edge, with no server."""

import pytest

from chapters.errors import ChaptersError
from chapters.window import limits
from chapters.window.budget import Budget
from chapters.window.continuation import DEEPEST
from chapters.window.limits import Recovery, Refusal, Traits
from chapters.window.meter import Size

BUDGET = Budget(window=10_000, header=1000, reserve=2000)
LLAMA, VLLM, PLAIN = Traits(True, True), Traits(True, False), Traits(False, False)
EXACT, GUESSED = Size(5000, 5000, 0), Size(5000, 5500, 2000)


@pytest.mark.parametrize(
    ("size", "exactly", "counts"),
    [
        (EXACT, True, False),
        (Size(5000, 5300, 100), False, False),
        (Size(5000, 5300, 100), True, True),
        (Size(7800, 8100, 100), False, True),
        (GUESSED, False, True),
        (Size(40_000, 90_000, 40_000), True, False),
    ],
    ids=["known", "little new", "asked for", "near the limit", "much new", "hopeless"],
)
def test_the_tokenizer_is_asked_only_when_it_could_matter(size, exactly, counts):
    assert limits.needs_count(size, BUDGET, exactly) == counts


@pytest.mark.parametrize(
    ("size", "server", "refused", "limit"),
    [
        (EXACT, LLAMA, False, 4984),
        (EXACT, LLAMA, True, 4984),
        (EXACT, VLLM, True, 2000),
        (GUESSED, LLAMA, True, 2000),
        (GUESSED, PLAIN, False, 2284),
        (Size(9999, 9999, 0), VLLM, False, 1),
    ],
)
def test_output_is_clamped_to_what_is_surely_left(size, server, refused, limit):
    assert limits.output_limit(size, BUDGET, server, refused) == limit


@pytest.mark.parametrize(
    ("refusal", "server", "recovery"),
    [
        (Refusal(10_000, 11_000, 0, 0, False), LLAMA, Recovery(11_000)),
        (Refusal(10_000, 11_000, 1, 0, False), LLAMA, Recovery(11_000, always=True)),
        (Refusal(4000, None, 0, 0, True), VLLM, Recovery()),
        (Refusal(10_000, None, 0, 4984, False), VLLM, None),
        (Refusal(10_000, None, 0, 4984, False), LLAMA, Recovery(8001)),
        (Refusal(None, None, 0, 100, False), PLAIN, Recovery(8001, always=True)),
    ],
    ids=["larger prompt", "again", "smaller window", "output limit", "stops by itself", "no reason given"],
)
def test_a_refusal_is_put_down_to_its_likeliest_cause(refusal, server, recovery):
    assert limits.recovery(refusal, EXACT, BUDGET, server) == recovery


def test_usage_that_leaves_out_the_cache_is_not_believed():
    assert not limits.is_believable(300, EXACT, PLAIN)
    assert limits.is_believable(4000, EXACT, PLAIN)
    assert limits.is_believable(300, EXACT, VLLM)


def test_every_cut_ends_at_the_deepest_and_then_refuses_with_numbers():
    assert [limits.depths(start)[-1] for start in (0, 99)] == [DEEPEST, DEEPEST]
    limits.require_room_for_reply(Size(9000, 9000, 0), BUDGET)
    with pytest.raises(ChaptersError, match=r"10,000.*1,000.*8,001"):
        limits.require_room_for_reply(Size(9001, 9001, 0), BUDGET)
