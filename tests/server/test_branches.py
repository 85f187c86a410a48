"""Conversations are known by what they say. Each sees its own past, and no other."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.server.story import NEEDLE, START, TASK, long_history, toc_of
from tests.support.chat import SYSTEM, Harness, log_text, says, step, steps, user
from tests.support.store import assert_citations_hold, chapter_files, requests, sha256

BLANK = "[Old tool result content cleared]"


def conversations(store):
    return [row["conversation"] for row in requests(store)]


def test_a_conversation_keeps_its_id_through_growth_retries_and_side_requests(harness, store):
    history = long_history(14)
    before = harness.play(history)[-1]
    assert harness.ask(history).prompt == before.prompt
    harness.ask([user(f"Write a title for: {TASK}")], tools=None)
    after = harness.ask([*history, *step(14, "ok")])
    assert after.prompt[:-2] == before.prompt
    *own, side, last = conversations(store)
    assert set(own) == {last} != {side}


def test_a_rewind_gets_the_view_that_it_had(harness):
    history = long_history()
    outcomes = harness.play(history)
    for index in (3, 12, 20):
        assert harness.ask(history[: 2 * index + 2]).prompt == outcomes[index].prompt


def test_a_branch_inherits_only_what_came_before_its_fork(harness, store):
    shared = [*long_history(14), says("Which way?")]
    harness.play(shared)
    inherited = chapter_files(store)
    ways = {
        word: [*shared, user(f"Use {word}."), *steps(14, start=20), says(), user("Go on.")] for word in ("lxml", "yaml")
    }
    seen = {word: harness.play(history, start=len(shared))[-1] for word, history in ways.items()}
    for word, other in (("lxml", "yaml"), ("yaml", "lxml")):
        assert f"Use {word}." in seen[word].prompt_text
        assert other not in seen[word].prompt_text
        assert f"Use {word}." in harness.recall(ways[word], query=word)
        assert f"Use {other}." not in harness.recall(ways[word], query=other)
    trunk, branch = dict.fromkeys(conversations(store))
    of_branch = [one for one in chapter_files(store) if one.front["conversation"] == branch]
    assert {(one.front["root"], one.front["parent"]) for one in of_branch} == {(trunk, trunk)}
    assert of_branch[0].numbers.start > inherited[-1].numbers[-1]
    assert_citations_hold(store)


def test_an_edit_to_archived_words_is_a_new_branch(harness):
    history = long_history()
    harness.ask(history)
    edited = [SYSTEM, user("Find why the import doubles rows."), *history[2:]]
    assert TASK not in harness.ask(edited).prompt_text
    assert TASK not in harness.recall(edited, ref="c1", lines="1-40")


def test_serialisation_does_not_matter(harness, store):
    def restyled(message):
        message = json.loads(json.dumps(message, sort_keys=True))
        for call in message.get("tool_calls", []):
            call["function"]["arguments"] = json.dumps(json.loads(call["function"]["arguments"]), indent=2)
        return message | {"content": [{"type": "text", "text": message["content"], "cache_control": {}}]}

    history = long_history(14)
    before = harness.play(history)[-1]
    assert harness.ask([SYSTEM, *map(restyled, history[1:])]).prompt == before.prompt
    assert len(set(conversations(store))) == 1


def blanked(history):
    return [message | {"content": BLANK} if message["role"] == "tool" else message for message in history]


def test_a_blanked_result_is_the_same_message_and_the_original_stays(harness, proxy):
    history = long_history(14)
    before = harness.play(history)[-1]
    proxy.restart()
    later = [*blanked(history), *step(14, "ok")]
    assert harness.ask(later).prompt[:-2] == before.prompt
    assert NEEDLE in harness.recall(later, query="ZEBRA")


def test_a_blank_that_fits_two_branches_inherits_from_neither(harness):
    for colour in ("red", "blue"):
        harness.ask([*START, *step(0, f"The wire is {colour}.")])
    assert "The wire" not in harness.ask([*blanked([*START, *step(0)]), *step(1, "ok")]).prompt_text


def test_a_reminder_that_moves_is_shown_as_sent_and_is_no_branch(harness, store):
    reminder = "\n<system-reminder>The todo list is empty.</system-reminder>"
    harness.ask([SYSTEM, user(TASK + reminder)])
    moved = [*START, says("Which table?"), user("Orders." + reminder)]
    assert harness.ask(moved).prompt == moved
    assert len(set(conversations(store))) == 1


def test_different_keys_share_nothing(harness, model, proxy, store):
    secret = log_text("secret", 2000, NEEDLE)
    history = [*START, *step(0, secret)]
    harness.ask(history)
    with Harness(proxy.url, model, api_key="someone-else") as other:
        assert other.ask(blanked(history)).prompt == blanked(history)
        for arguments in ({"query": "ZEBRA"}, {"ref": sha256(secret)[:12], "query": "ZEBRA"}, {"ref": "m3"}):
            assert "INFO" not in (answer := other.recall(blanked(history), **arguments))
            assert NEEDLE not in answer
    assert conversations(store)[0] not in conversations(store)[1:]


def test_another_conversations_artifact_cannot_be_opened(harness):
    secret = log_text("secret", 2000, NEEDLE)
    harness.ask([*START, *step(0, secret)])
    assert NEEDLE not in harness.recall(START, ref=sha256(secret)[:12], query="ZEBRA")


def test_a_view_belongs_to_one_model(harness, model):
    history = long_history(14)
    assert toc_of(harness.ask(history))
    model.window = 32_768
    assert harness.ask(history, model="larger").prompt == history


def test_twins_sent_at_once_write_one_set_of_chapters(harness, store):
    body = json.dumps(harness.body(long_history(60))).encode()
    with ThreadPoolExecutor() as pool:
        assert all(outcome.ok for outcome in pool.map(harness.post, [body] * 5))
    covered = [number for chapter in chapter_files(store) for number in chapter.numbers]
    assert covered == list(range(1, len(covered) + 1))
    assert len(set(conversations(store))) == 1
    assert_citations_hold(store)
