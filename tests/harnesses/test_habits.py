"""What harnesses do to a conversation, in their own words, through the proxy."""

import json
from pathlib import Path

import pytest

from tests.support.chat import SYSTEM, Harness, call, log_text, result, says, step, steps, system, user
from tests.support.dialects import DIALECTS
from tests.support.store import requests
from tests.support.template import text_of

TASK = user("Find why the export drops rows.")
TOC = "## Conversation TOC"
BILLING = "x-anthropic-billing-header: cc_version=2.1.358.769; cc_entrypoint=cli; cch={};"


@pytest.fixture(params=DIALECTS)
def anyone(request, proxy, model):
    with Harness(proxy.url, model, dialect=request.param) as client:
        yield client


def header(stamp="a5145", date="Sat Jan 02 2027", time="09:15:00", retries=3):
    prompt = f"You are an agent. Try {retries} times.\n<env>\n  Today's date: {date}\n  Current time: {time}\n</env>"
    return system(f"{BILLING.format(stamp)}\n{prompt}")


def test_a_clock_or_a_billing_line_does_not_cost_the_cache(anyone):
    anyone.ask([header(), TASK])
    ticked = anyone.ask([header("0b7c2", time="09:15:40"), TASK, *steps(1)])
    assert ticked.prompt == [header(), TASK, *steps(1)]

    tomorrow = header("77e01", date="Sun Jan 03 2027")
    noticed, later = anyone.play([tomorrow, TASK, *steps(3)], start=6)
    assert noticed.prompt[-1]["content"].endswith("Today's date: Sun Jan 03 2027 · Current time: 09:15:00]")
    assert later.prompt_text.count("The system prompt now says") == 1
    assert not noticed.seen.broke_prefix
    assert not later.seen.broke_prefix

    assert anyone.ask([tomorrow, TASK, *steps(20)]).prompt[0] == tomorrow


def test_any_other_change_to_the_header_goes_through(anyone):
    anyone.ask([header(), TASK])
    changed = header("0b7c2", retries=4)
    assert anyone.ask([changed, TASK, *steps(1)]).prompt[0] == changed


@pytest.mark.parametrize("words", ["I updated the files. Now drop v1.", "I ran this command: make, and it hangs."])
def test_a_person_who_begins_as_aider_does_is_still_the_user(harness, words):
    toc = harness.ask([SYSTEM, TASK, says("Done."), user(words), *steps(30)]).prompt[1]
    assert f"### Current request (m3)\n{words}" in text_of(toc)


def test_a_message_goes_on_under_the_name_that_it_has_now(harness):
    for name in ("alice", "bob"):
        assert harness.ask([SYSTEM, TASK | {"name": name}]).prompt[1]["name"] == name


def test_a_date_in_the_users_own_notes_is_no_clock(harness):
    for notes in ("- Date: 2027-03-01\n- Time: 14:00", "- Date: 2027-04-09\n- Time: 16:30"):
        sent = system(f"## The launch meeting\n{notes}")
        assert harness.ask([sent, TASK, *steps(2)]).prompt[0] == sent


@pytest.mark.model(strict=False)
@pytest.mark.parametrize(
    "passing",
    [system("Twelve steps are left."), user("<system-reminder>Keep going.</system-reminder>"), says("Thought:")],
    ids=["system", "reminder", "prefill"],
)
def test_a_last_message_that_the_next_request_drops_does_not_undo_a_continuation(harness, store, passing):
    history = [SYSTEM, TASK]
    for number in range(20):
        history += step(number)
        assert harness.ask([*history, passing]).prompt[-2:] == [history[-1], passing]
    assert 1 <= sum(len(row["continuations"]) for row in requests(store)) <= 3


@pytest.mark.parametrize(
    "notice",
    [
        "File unchanged since last read. The content from the earlier Read tool_result in this conversation is still "
        "current — refer to that instead of re-reading.",
        "Wasted call — file unchanged since your last Read. Refer to that earlier tool_result instead.",
        "[File export.py unchanged since last read in this session — the full content was provided earlier.]",
    ],
    ids=["claude", "claude-wasted", "qwen"],
)
def test_file_unchanged_becomes_the_content_once_the_first_read_has_left(harness, notice):
    def reads(name, answer):
        return [says(None, call(name, "read", path="export.py")), result(name, answer)]

    source = log_text("source", 20)
    history = [SYSTEM, TASK, *reads("first", source), *reads("second", notice)]
    assert harness.ask(history).prompt[-1]["content"] == notice
    history += steps(20)
    assert source not in harness.ask(history).prompt_text
    assert harness.ask([*history, *reads("third", notice)]).prompt[-1]["content"] == source


@pytest.mark.parametrize("anyone", ["chat", "responses"], indirect=True)  # Messages cannot carry such arguments.
def test_cut_off_arguments_are_repaired_with_nothing_lost(anyone):
    cut = call("cut", "write")
    cut["function"]["arguments"] = '{"path": "export.py", "content": "def exp'
    outcome = anyone.ask([SYSTEM, TASK, says(None, cut), result("cut", "Invalid JSON.")])
    assert outcome.ok
    repaired = json.loads(outcome.prompt[2]["tool_calls"][0]["function"]["arguments"])
    assert list(repaired.values()) == [cut["function"]["arguments"]]


def test_aiders_examples_map_and_files_stay_in_view_as_it_now_sends_them(harness, proxy):
    examples = [
        user("Change the greeting to be more casual"),
        says("Ok, I will switch the greeting."),
        user("I switched to a new code base. Please don't consider the above files or try to edit them any longer."),
        says("Ok."),
    ]
    done = []
    for turn in range(24):
        repo_map = f"Here are summaries of some files present in my git repository.\nmap {turn // 10}"
        files = f"I have *added these files to the chat* so you can go ahead and edit them.\nVERSION = {turn}"
        asked = f"Make change {turn}."
        history = [SYSTEM, *examples, user(repo_map), says("Ok, I won't try and edit those files without asking.")]
        history += [*done, user(files), says("Ok, any changes I propose will be to those files.")]
        history += [user(f"{asked}\n\n# File editing rules:\n\nReturn edits similar to unified diffs.")]
        outcome = harness.ask(history, reply := says(log_text(turn)), tools=None)
        assert outcome.ok
        assert outcome.prompt[:7] == history[:7] or turn == 0
        assert user(files) in outcome.prompt
        assert outcome.prompt_text.count("VERSION = ") == outcome.prompt_text.count("# File editing rules") == 1
        done += [user(asked), reply]
    (toc,) = [text_of(message) for message in outcome.prompt if text_of(message).startswith(TOC)]
    assert "m1: Make change 0." in toc
    assert len({line.split()[1] for line in proxy.log().splitlines() if "| prompt" in line}) == 1


@pytest.mark.model(strict=False)
def test_what_a_harness_injects_stays_in_force_and_is_not_the_request(harness):
    rules = "<system-reminder>\nInstructions from: AGENTS.md\n\nNever delete a log.\n</system-reminder>"
    context = "Current runtime context. This snapshot supersedes earlier runtime-context snapshots.\n\nRead only."
    moved = "<environment_context>\n  <cwd>/elsewhere</cwd>\n</environment_context>"
    history = [SYSTEM, TASK, user(rules), user(context), *steps(1), says(), user(moved), user("Now fix it.")]
    toc = harness.ask([*history, *steps(20, start=1)]).prompt[1]["content"]
    standing, _, rest = toc.partition("### User's requests")
    assert all(text in standing and text not in rest for text in (rules, context, moved))
    assert TASK["content"] in rest
    assert rest.endswith("### Current request (m8)\nNow fix it.")


@pytest.mark.proxy(env={"CHAPTERS_SHOW_PATHS": "true"})
def test_a_setting_prints_paths_that_the_harness_can_read(harness):
    big = log_text("big", 2000)
    outcome = harness.ask([SYSTEM, TASK, *steps(20), *step(20, big)])
    chapter = outcome.prompt[1]["content"].partition(" · file ")[2].splitlines()[0]
    artifact = outcome.prompt[-1]["content"].partition(" · file ")[2].partition(". Read")[0]
    assert TASK["content"] in Path(chapter).read_text(encoding="utf-8")
    assert Path(artifact).read_text(encoding="utf-8") == big
