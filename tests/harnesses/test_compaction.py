"""A harness that compacts on its own still leads its model back to the chapters."""

import pytest

from tests.server.story import NEEDLE, long_history
from tests.support.chat import SYSTEM, Harness, says, step, system, user
from tests.support.template import text_of

SUMMARY = """## Goal
Find out why the export loses rows, leaving vendored code alone.
## Progress
Thirty parts were checked one by one, and none of them failed.
## Next
Look at how the writer flushes its last batch."""
ASK = "Write a summary of the conversation, for another model to go on from."


def in_place(harness, history):
    """As Claude Code, Codex and Qwen Code ask: one more message on the same history."""
    return harness.ask([*history, says("Checked."), user(ASK)], says(SUMMARY))


def flattened(harness, history):
    """As pi asks: the history as the text of a new conversation with no tools."""
    text = "\n".join(f"[{message['role']}]: {text_of(message)}" for message in history[1:])
    asked = [system("You summarise."), user(f"<conversation>\n{text}\n</conversation>\n\n{ASK}")]
    return harness.ask(asked, says(SUMMARY), tools=None)


def compacted(history, summary=SUMMARY):
    return [SYSTEM, user(f"The history was compacted into this:\n<summary>\n{summary}\n</summary>"), *history[-2:]]


@pytest.mark.parametrize("ask_for_summary", [in_place, flattened])
def test_the_earlier_past_stays_reachable(harness, ask_for_summary):
    history = long_history()
    harness.play(history)
    summarised = ask_for_summary(harness, history)
    assert summarised.text == SUMMARY
    assert ASK in summarised.prompt_text
    assert NEEDLE in harness.recall([*compacted(history), *step(40)], query="ZEBRA_RETRY_LIMIT")


def test_a_summary_that_was_not_relayed_for_this_key_leads_nowhere(harness, proxy, model):
    history = long_history()
    in_place(harness, history)
    invented = "Somebody wrote this summary by hand, and it is long enough to be taken for one. " * 3
    assert NEEDLE not in harness.recall(compacted(history, invented), query="ZEBRA_RETRY_LIMIT")
    with Harness(proxy.url, model, api_key="another") as stranger:
        assert NEEDLE not in stranger.recall(compacted(history), query="ZEBRA_RETRY_LIMIT")
