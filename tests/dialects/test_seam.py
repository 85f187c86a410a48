"""What a model says again when it goes on is left out, and nothing else is."""

import random

import pytest

from chapters.dialects import DIALECTS, sse
from chapters.dialects.seam import Seam


def relayed(before, after, size):
    """The text that a harness gets from a round that was cut after `before`, and the next one."""
    chat = DIALECTS["chat"]
    relay = chat.relay(chat.parse(b'{"stream": true, "messages": [{"role": "user", "content": "x"}]}'), ())
    for text, end in ((before, relay.withhold), (after, relay.release)):
        relay.begin()
        deltas = [{"content": text[at : at + size]} for at in range(0, len(text), size)]
        for delta, reason in (*((delta, None) for delta in deltas), ({}, "stop")):
            relay.event(sse.event_of({"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}))
        end()
    return relay.message().text


@pytest.mark.parametrize("size", [1, 3, 1000])
@pytest.mark.parametrize(
    ("before", "after", "whole"),
    [
        ("The quick bro", "wn fox", "The quick brown fox"),
        ("The quick bro", "brown fox", "The quick brown fox"),
        ("The quick brown", "quick brown fox", "The quick brown fox"),
        ("The quick brown", "…The quick brown fox", "The quick brown fox"),
        ("The quick brown ", "quick brown fox", "The quick brown fox"),
        ("The quick brown", "The fox is next.", "The quick brown\n\nThe fox is next."),
        ("The quick brown", " quick", "The quick brown quick"),
        ("def main():\n    pri", "    print(1)", "def main():\n    print(1)"),
        ("First, the plan.\nSecond, th", "First, the plan.\nThen more.", "First, the plan.\nSecond, th\nThen more."),
        ("导出任务在分片响应缓慢时会丢", "在分片响应缓慢时会丢失数据。", "导出任务在分片响应缓慢时会丢失数据。"),
        ("f(g(x)", ") + 1", "f(g(x)) + 1"),
    ],
)
def test_the_rounds_join_into_one_text(before, after, whole, size):
    assert relayed(before, after, size) == whole


def test_any_overlap_is_taken_out():
    pick = random.Random(0)
    text = " ".join(f"w{pick.randrange(10**6)}" for _ in range(80))
    for _ in range(100):
        cut = pick.randrange(40, len(text))
        assert relayed(text[:cut], text[pick.randrange(cut - 12) :], pick.randrange(1, 30)) == text


def test_new_text_is_held_no_longer_than_it_could_be_old():
    seam = Seam("The quick brown", mid_text=True)
    assert [seam.may_repeat(piece) for piece in ("qu", "ick", " brown", " fox")] == [True, True, True, False]
