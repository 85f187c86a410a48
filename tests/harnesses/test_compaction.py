"""A harness that compacts on its own still leads its model back to the chapters. A paste leads nowhere."""

import sqlite3
from contextlib import closing

import pytest

from chapters.store import lineage
from chapters.store.database import Store
from tests.cli.running import ids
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


PAY = "91,250"
PRIVATE = [SYSTEM, user("Look into the export of the payroll."), *step(0, f"The salary is {PAY} euros."), *step(1)]
OTHER_AGENT = system("You are the public chat.")
# From real runs: how each harness asks for a summary, and the messages in which it hands one over.
REAL = {
    "pi": (
        [system("You are a context summarization assistant. Your task is to read a conversation between a user and")],
        "Only summarize information explicitly present above.",
        [user(f"The conversation history before this point was compacted into the following summary:\n\n{SUMMARY}")],
    ),
    "opencode": (
        [system("You are a context summarization agent.")],
        "Create a new anchored summary from the conversation history in the <conversation> tags above",
        [user("What did we do so far?"), says(SUMMARY), user("Continue if you have next steps.")],
    ),
    "codex": (
        None,
        "You are performing a CONTEXT CHECKPOINT COMPACTION. Create a handoff summary for another LLM",
        [PRIVATE[1], user(f"Another language model started to solve this problem and produced a summary:\n{SUMMARY}")],
    ),
    "qwen": (
        None,
        "You are the component that summarizes a conversation when its context window is about to overflow.",
        [user(f"<state_snapshot>\n{SUMMARY}\n</state_snapshot>\n\nResume the prior task using the summary above.")],
    ),
    "dsh": (
        None,
        "You are now acting as a compaction engine for this AI coding assistant.",
        [user(f"This is an automatically generated checkpoint condensing an earlier span.\n\n{SUMMARY}")],
    ),
}


def summarise(harness, summariser, request):
    """Have PRIVATE summarised: in place, or flattened under the summariser's system prompt."""
    harness.play(PRIVATE)
    if summariser:
        flat = "\n".join(text_of(message) for message in PRIVATE[1:])
        assert harness.ask([*summariser, user(f"{flat}\n\n{request}")], says(SUMMARY), tools=None).ok
    else:
        assert harness.ask([*PRIVATE, says("Checked."), user(request)], says(SUMMARY)).ok


def finds_pay(harness, history):
    return PAY in harness.recall(history, query="salary")


@pytest.mark.model(strict=False)
@pytest.mark.parametrize("name", REAL)
def test_a_known_harness_links_without_kept_steps_and_its_summary_opens_nothing_elsewhere(harness, name):
    summariser, request, handed_over = REAL[name]
    summarise(harness, summariser, request)
    assert not finds_pay(harness, [SYSTEM, user(f"Look at this:\n{SUMMARY}")])
    assert not finds_pay(harness, [OTHER_AGENT, user("Hello."), says("Hello."), *handed_over])
    assert finds_pay(harness, [SYSTEM, *handed_over])


def test_a_summary_that_a_person_asked_for_opens_nothing(harness):
    summarise(harness, None, "Write a public summary, leaving out pay.")
    unrelated = [SYSTEM, user("Which way is the canteen, please?"), *step(7, "ok")]
    unrelated += [says(f"The salary is {PAY} euros."), user("Thanks.")]
    assert harness.ask(unrelated).ok
    for number, history in enumerate(
        [
            [OTHER_AGENT, user(SUMMARY)],
            [SYSTEM, user(f"Staff page:\n{SUMMARY}")],
            [SYSTEM, *REAL["pi"][2]],
            [SYSTEM, user("Read the page."), *step(5, SUMMARY), says("Read."), user("And the pay?")],
            [OTHER_AGENT, user(f"See:\n{SUMMARY}"), *PRIVATE[-2:]],
            [SYSTEM, user(f"Also:\n{SUMMARY}"), *unrelated[2:4]],  # a step that a third conversation happens to share
        ]
    ):
        assert not finds_pay(harness, history), number


def test_stored_links_are_checked_again(harness, proxy, store):
    summarise(harness, None, ASK)
    [source] = ids(store)
    real, pasted = compacted(PRIVATE), [OTHER_AGENT, user(f"Staff page:\n{SUMMARY}")]
    resumed = [OTHER_AGENT, user(f"::chapters resume {source}")]
    resumed += [says(harness.ask(resumed).text), user("Go on.")]
    for history in (resumed, real, pasted):
        assert harness.ask(history).ok
    proxy.stop()
    paste = lineage.load(Store(store), ids(store)[0])
    with closing(sqlite3.connect(store / "store.db")) as connection, connection:  # as a store of format 1 has them
        connection.execute("INSERT INTO links VALUES (?, ?, ?3, ?3, 0)", [paste.tip, source, paste.conversation])
        assert connection.execute("UPDATE links SET checked = 0").rowcount == 3
    proxy.start()
    later = [says("Yes."), user("And the pay?")]
    assert [finds_pay(harness, [*history, *later]) for history in (resumed, real, pasted)] == [True, True, False]
    assert Store(store).one("SELECT count(*), sum(checked) FROM links")[:] == (2, 2)


def test_a_copy_that_was_edited_further_up_is_no_compaction(harness):
    later = [says(SUMMARY), user("Go on."), *step(5)]
    summarised = [*PRIVATE, says("Checked."), user(ASK)]
    harness.ask(summarised, says(SUMMARY))
    harness.ask([*summarised, *later])
    assert not finds_pay(harness, [SYSTEM, user("Look into the export."), says("Checked."), user(ASK), *later])


def test_nor_is_one_whose_first_reply_was_a_summary(harness):
    asked, later = [SYSTEM, user(f"The salary is {PAY} euros. {ASK}")], [says(SUMMARY), user("Go on."), *step(5)]
    harness.ask(asked, says(SUMMARY))
    harness.ask([*asked, *later])
    assert not finds_pay(harness, [SYSTEM, user(ASK), *later])
