"""Conversations of every shape, drawn from a seed, keep the design's promises at each request."""

import json
import random
from itertools import count

import pytest

from tests.server.story import picture, toc_of
from tests.support.chat import SYSTEM, call, log_text, result, says, user
from tests.support.store import assert_citations_hold, requests


class Story:
    def __init__(self, seed):
        self.pick = random.Random(seed)
        self.numbers = count()

    def text(self):
        pick = self.pick
        lines = pick.choice([0, 1, 1, 3, 3, 10, 10, 30, 100, 800])
        log = log_text(pick.randrange(4), lines)
        return pick.choice(
            [log, log, log.replace("\n", " "), "导出丢失了三行数据。\n" * lines, f"\x1b[31m{log}\0\ud83d"]
        )

    def request(self):
        words = f"Request {next(self.numbers)}, please."
        text = f"{words}\n{self.text()}" if self.pick.random() < 0.3 else words
        images = [picture(next(self.numbers))[0] for _ in range(self.pick.choice([0, 0, 0, 1, 5]))]
        return words, user([{"type": "text", "text": text}, *images] if images else text)

    def lookups(self):
        wanted = [{"query": "worker"}, {"ref": "m3"}, {"ref": "c1"}, {}]
        return [call(f"r{next(self.numbers)}", "chapters_recall", **self.pick.choice(wanted))]

    def replies(self):
        pick = self.pick
        calls = [
            call(f"c{next(self.numbers)}", "read", path=f"{pick.randrange(3)}.log")
            for _ in range(pick.choice([0, 1, 1, 1, 3]))
        ]
        beside = self.lookups() if calls and pick.random() < 0.2 else []
        thought = {"reasoning_content": "Let me think. " * pick.randrange(1, 9)} if pick.random() < 0.3 else {}
        rounds = [says(pick.choice([None, "Looking."]), *self.lookups()) for _ in range(pick.choice([0, 0, 0, 1, 3]))]
        return [*rounds, says("Next.", *calls, *beside, **thought)]


@pytest.mark.proxy(env={"CHAPTERS_WARM": "false"})
@pytest.mark.parametrize(("seed", "window"), [(0, 1536), (2, 4096), (3, 8192)])
def test_any_conversation_fits_keeps_its_request_and_only_grows(harness, model, store, seed, window):
    model.window, story = window, Story(seed)
    words, request = story.request()
    history, before = [SYSTEM, request], None
    for _ in range(40):
        outcome = harness.ask(history, *story.replies(), stream=story.pick.random() < 0.7)
        assert outcome.ok, outcome
        assert not model.overflows
        assert b"chapters_recall" not in outcome.raw
        for visit in outcome.rounds:
            assert words in json.dumps(visit.messages)
            asked = [one["id"] for message in visit.messages for one in message.get("tool_calls", [])]
            assert asked == [message["tool_call_id"] for message in visit.messages if message["role"] == "tool"]
        if before and not requests(store)[-1]["continuations"]:
            assert outcome.rounds[0].messages[: len(before.prompt)] == before.prompt
        before = outcome
        history.append(outcome.message)
        if calls := outcome.message.get("tool_calls"):
            history += [result(one["id"], story.text()) for one in calls]
        else:
            words, request = story.request()
            history.append(request)
    assert toc_of(outcome)
    assert_citations_hold(store)
