"""A full view starts again from a table of contents, and the work goes on."""

import contextlib
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.server.story import NEEDLE, START, TASK, continuations, long_history, picture, toc_of
from tests.support.chat import SYSTEM, Harness, call, log_text, result, says, step, steps, system, user
from tests.support.model import Reply
from tests.support.process import wait_until
from tests.support.store import assert_citations_hold, chapter_files


@contextlib.contextmanager
def sending(harness, history):
    """A request under way in the background, whose outcome does not matter."""
    with ThreadPoolExecutor() as pool:
        pool.submit(harness.post, json.dumps(harness.body(history)).encode())
        yield


@pytest.mark.parametrize("stream", [True, False])
def test_the_view_only_grows_between_rare_deep_cuts(harness, model, stream):
    history = long_history(50)
    outcomes = harness.play(history, stream=stream)
    cuts = continuations(outcomes)
    assert 4 <= len(cuts) <= 12
    assert len(model.generations) == len(outcomes), "a request was refused, or a model wrote a summary"
    for cut in cuts:
        parent, child = outcomes[cut - 1 : cut + 1]
        assert child.seen.prompt_tokens < parent.seen.prompt_tokens / 2
        assert [message["role"] for message in child.prompt[:3]] == ["system", "user", "assistant"]
        assert child.prompt[-2:] == history[2 * cut : 2 * cut + 2], "the newest step stays whole"
        assert TASK in toc_of(child)
    assert all(one.prompt[0] == SYSTEM for one in outcomes)
    assert len({json.dumps(one.seen.body["tools"]) for one in outcomes}) == 1
    assert all(one.usage["prompt_tokens"] == one.seen.prompt_tokens for one in outcomes)


def test_the_users_words_outlive_many_continuations(harness):
    asked = [f"Request {turn}: keep column_{turn} as it is." for turn in range(8)]
    history = [SYSTEM]
    for turn, words in enumerate(asked):
        history += [user(words), *steps(7, start=10 * turn), says("That part is done.")]
    last = harness.play(history)[-1]
    places = [last.prompt_text.rindex(words) for words in asked]
    assert max(places) == places[-1]


def test_the_current_request_is_kept_whole_with_its_image(harness):
    words, (image, _) = f"Match this design.\n{log_text('spec', 60)}", picture(1)
    last = harness.play([SYSTEM, user([{"type": "text", "text": words}, image]), *steps(20)])[-1]
    assert words in toc_of(last)
    assert image in last.prompt[1]["content"]


def test_the_plan_and_standing_instructions_stay_in_force(harness):
    rules = "<system-reminder>\nContents of AGENTS.md:\nAlways indent with tabs.\n</system-reminder>"
    todos = [{"content": "Port the CSV writer", "status": "in_progress"}]
    history = [SYSTEM, user(f"{rules}\nLook around."), says("Seen."), user(TASK)]
    history += [says(None, call("t", "todowrite", todos=todos)), result("t", "Saved."), *steps(30)]
    toc = toc_of(harness.play(history)[-1])
    assert all(words in toc for words in ("Always indent with tabs.", "Port the CSV writer", TASK))


def test_a_harness_notice_does_not_displace_the_request(harness):
    notice = "<task-notification>Job 12 has finished.</task-notification>"
    toc = toc_of(harness.ask([*START, says("Waiting."), user(notice), *steps(30)]))
    assert TASK in toc.partition("Current request")[2]
    assert "Job 12 has finished." not in toc


def test_a_changed_system_prompt_reaches_the_model_and_keeps_the_view(harness):
    history = long_history()
    before = harness.ask(history)
    after = harness.ask([system("You are now in plan mode."), *history[1:]])
    assert after.prompt == [system("You are now in plan mode."), *before.prompt[1:]]


def test_attaching_to_ten_windows_costs_one_small_prompt(harness, model):
    history = long_history(140)
    assert model.count({"messages": history}) > 10 * model.window
    outcome = harness.ask(history)
    assert len(outcome.rounds) == 1
    assert outcome.seen.prompt_tokens < model.window / 2
    assert TASK in toc_of(outcome)
    assert outcome.prompt[-2:] == history[-2:]
    assert NEEDLE in harness.recall(history, query="ZEBRA_RETRY_LIMIT")


def test_five_thousand_steps_run_like_fifty(harness, model, store):
    history, sizes = long_history(50), []
    for count in (50, 1000, 4990):
        history += steps(count - len(history) // 2 + 1, start=len(history), lines=12)
        sizes.append(harness.ask(history).seen.prompt_tokens)
    start = len(history)
    history += steps(10, start=start)
    assert 1 <= len(continuations(harness.play(history, start))) <= 2
    assert max(sizes) < model.window / 2
    assert not model.overflows
    assert NEEDLE in harness.recall(history, query="ZEBRA_RETRY_LIMIT")
    assert TASK in harness.recall(history, ref="c1-c8")
    covered = [number for chapter in chapter_files(store) for number in chapter.numbers]
    assert covered == list(range(1, len(covered) + 1))
    assert len(covered) > 9950


def test_a_restart_changes_nothing_that_the_model_sees(harness, model, proxy, start_proxy):
    history = [*long_history(8), *step(8, log_text(8, 2000)), *steps(14, start=9)]
    with Harness(start_proxy(model.url, store=proxy.store.with_name("twin")).url, model) as steady:
        expected = [[len(one.prompt), one.prompt[2:]] for one in steady.play(history)]
    outcomes = []
    for start in range(0, len(history), 16):
        outcomes += harness.play(history[: start + 15], start)
        proxy.kill()
        proxy.start()
    assert continuations(outcomes)
    assert [[len(one.prompt), one.prompt[2:]] for one in outcomes][: len(expected) - 1] == expected[:-1]


def test_a_view_that_the_model_has_seen_survives_a_kill(harness, model, proxy):
    history = long_history()
    model.script(Reply(delay=60))
    with sending(harness, history):
        wait_until(lambda: model.generations, "the model to be asked", 60)
        proxy.kill()
    proxy.start()
    assert harness.ask(history).prompt == model.generations[0].messages


def test_a_kill_while_archiving_leaves_no_citation_without_its_file(harness, proxy, store):
    history, pick = [*START], random.Random(0)
    for _ in range(3):
        history += steps(120, start=len(history), lines=90)
        written = len(list(store.glob("*/*/*"))) + pick.randrange(5, 30)
        with sending(harness, history):
            wait_until(lambda: len(list(store.glob("*/*/*"))) >= written, "files to be written", 60)  # noqa: B023
            proxy.kill()
        assert_citations_hold(store)
        proxy.start()
    assert harness.ask(history).ok
    assert_citations_hold(store)
    covered = [number for chapter in chapter_files(store) for number in chapter.numbers]
    assert covered == list(range(1, len(covered) + 1))


def test_changed_standing_instructions_replace_the_old(harness):
    for style in ("tabs", "spaces"):
        rules = f"<system-reminder>\nContents of AGENTS.md:\nIndent with {style}.\n</system-reminder>"
        assert f"Indent with {style}." in harness.ask([SYSTEM, user(f"{rules}\n{TASK}"), *steps(30)]).prompt_text
