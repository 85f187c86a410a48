"""A client that changes its history keeps its conversation, and what a person takes out of it is gone."""

import json

import pytest
import zstandard

from tests.server.story import NEEDLE, START, TASK, long_history, picture, toc_of
from tests.support.changing import HABITS, NOTE, counting_steps, keeping_the_last, with_text, words_of
from tests.support.chat import SYSTEM, Harness, log_text, recalls, result, says, step, steps, system, user
from tests.support.store import assert_citations_hold, requests, rows
from tests.support.template import text_of

pytestmark = pytest.mark.model(strict=False)

SECRET = "The vault opens with marmalade and thunder."


def conversations(store):
    return [row["id"] for row in rows(store, "SELECT id FROM conversations ORDER BY created")]


def continuations(store):
    return sum(len(row["continuations"]) for row in requests(store))


def play(harness, habit, history, start=0, **fields):
    """Send each request of `history` as a client with this habit does, and return the outcomes."""
    ends = [end for end in range(max(start, 2), len(history)) if history[end]["role"] == "assistant"]
    outcomes = [harness.ask([SYSTEM, *habit(history[1:end])], history[end], **fields) for end in ends]
    assert all(outcome.ok for outcome in outcomes)
    return outcomes


def chat(turns, start=0):
    pairs = ((user(f"Turn {n}: {log_text(f'u{n}', 2)}"), says(log_text(n, 25))) for n in range(start, start + turns))
    return [message for pair in pairs for message in pair]


def all_that_it_can_see(harness, history):
    """The prompt, and what recall gives for a search and for the first chapter and messages."""
    asked = [{"query": "vault marmalade"}, {"ref": "c1"}, {"ref": "m1-m6"}]
    return "\n".join([harness.ask(history).prompt_text, *(harness.recall(history, **each) for each in asked)])


@pytest.mark.parametrize("name", HABITS)
def test_a_habit_costs_neither_the_conversation_nor_continuations(harness, proxy, store, name):
    history, habit = long_history(36), HABITS[name]
    play(harness, habit, history[:40])
    proxy.restart()
    last = play(harness, habit, history, start=40)[-1]
    sent = habit(history[1:-2])
    assert len(conversations(store)) == 1
    assert 2 <= continuations(store) <= 7  # a client that appends has 5
    assert text_of(last.prompt[-1]).startswith(text_of(sent[-1]))
    assert NEEDLE in harness.recall([SYSTEM, *habit(history[1:])], query="ZEBRA")
    assert rows(store, "SELECT count(*) AS n FROM messages")[0]["n"] <= len(history) * (1.5 if name == "state" else 1.1)
    assert proxy.cli("verify").returncode == 0
    assert_citations_hold(store)


@pytest.mark.parametrize("dialect", ["messages", "responses"])
def test_the_other_apis_are_aligned_alike(proxy, model, store, dialect):
    def habit(messages):
        return counting_steps(HABITS["blanks"](keeping_the_last(12)(messages)))

    with Harness(proxy.url, model, dialect=dialect) as harness:
        play(harness, habit, history := long_history(24))
        assert NEEDLE in harness.recall([SYSTEM, *habit(history[1:])], query="ZEBRA")
    assert len(conversations(store)) == 1


@pytest.mark.model(strict=False, window=65_536)
@pytest.mark.parametrize("name", ["counter", "metadata", "state", "note", "user's note"])
def test_what_fits_is_shown_exactly_as_each_request_sent_it(harness, name):
    history = long_history(10)
    for end in range(2, len(history), 2):
        sent = [SYSTEM, *HABITS[name](history[1:end])]
        assert harness.ask(sent, history[end]).prompt == sent


def test_a_counter_behind_the_toc_is_told_and_costs_no_cache(harness):
    outcomes = play(harness, counting_steps, long_history(24))
    later = [(2 * at + 1, outcome) for at, outcome in enumerate(outcomes) if at and toc_of(outcomes[at - 1])]
    assert all(f"This is step {number}." in outcome.prompt_text for number, outcome in later)
    assert sum(outcome.seen.broke_prefix for _, outcome in later) <= 3 < len(later) / 3


def test_a_chat_with_a_note_and_a_window_of_its_own_can_regenerate_and_edit(harness, proxy, store):
    def habit(messages):
        return HABITS["note"](messages[-21:])

    history = [SYSTEM, user(SECRET), says("Noted, and I shall remember it."), *chat(24)]
    outcomes = play(harness, habit, history, tools=None)
    assert all(NOTE in outcome.prompt_text for outcome in outcomes)
    assert play(harness, habit, history, start=len(history) - 1, tools=None)[0].prompt == outcomes[-1].prompt
    assert len(conversations(store)) == 1

    proxy.restart()
    edited = [*history[:-2], user("Say it in French."), *chat(3, start=30)[1:]]
    last = play(harness, habit, edited, start=len(history) - 1, tools=None)[-1]
    assert text_of(history[-2]) not in last.prompt_text
    trunk, branch = rows(store, "SELECT * FROM conversations ORDER BY created")
    assert (branch["parent"], branch["fork"]) == (trunk["id"], trunk["length"] - 1)


def test_screenshots_and_text_results_blanked_in_any_words(harness, store):
    def shot(number):
        return user([{"type": "text", "text": f"Screen {number}: {log_text(number, 12)}"}, picture(number)[0]])

    def habit(messages):
        old = [one for one in messages[1:-4] if one["role"] == "user"]
        return [user(f"~ gone ({len(text_of(one))} chars) ~") if one in old else one for one in messages]

    history = [*START, *(message for number in range(14) for message in (says(f"click({number})"), shot(number)))]
    play(harness, habit, history)
    assert len(conversations(store)) == 1
    assert words_of(shot(0)) in harness.recall([SYSTEM, *habit(history[1:])], ref="m3")


def test_half_of_the_history_dropped_at_once(harness, proxy, store):
    history = long_history(24)
    before = harness.play(history)[-1]
    proxy.restart()
    halved = [*history[:4], *history[28:], *step(24, "ok")]
    assert harness.ask(halved).prompt[:-2] == before.prompt
    assert NEEDLE in harness.recall(halved, query="ZEBRA")
    assert len(conversations(store)) == 1


@pytest.mark.parametrize("turns", [5, 30], ids=["in view", "archived"])
@pytest.mark.parametrize("at", [0, 1, 3], ids=["first", "second", "fourth"])
@pytest.mark.parametrize("edit", ["deleted", "cut", "replaced"])
def test_what_a_person_edits_out_leaves_the_view_and_recall(harness, turns, at, edit):
    rest, told = chat(turns), [user(f"{SECRET} Now, {log_text('told', 4)}"), says("I have written that down.")]
    history = [SYSTEM, *rest[: 2 * at], *told, *rest[2 * at :], user("Go on.")]
    harness.ask(history[:-2])
    reply = harness.ask(history, recalls(query="vault"), says("It is a fine vault.")).message
    instead = {
        "deleted": [],
        "cut": [with_text(told[0], text_of(told[0]).removeprefix(SECRET)), told[1]],
        "replaced": [user("Never mind."), told[1]],
    }[edit]
    edited = [SYSTEM, *rest[: 2 * at], *instead, *rest[2 * at :], user("Go on."), reply, user("And then?")]
    seen = all_that_it_can_see(harness, edited)
    assert "thunder" not in seen
    assert text_of(rest[-2]) in seen


def test_a_secret_cut_from_a_message_that_also_has_a_counter(harness, store):
    history = [SYSTEM, user(f"{SECRET}\n{TASK} {log_text('task', 3)}"), *steps(20)]
    play(harness, counting_steps, history)
    edited = [with_text(history[1], text_of(history[1]).removeprefix(SECRET)), *history[2:]]
    assert "thunder" not in all_that_it_can_see(harness, [SYSTEM, *counting_steps(edited)])
    assert len(conversations(store)) == 1


def test_one_result_that_is_replaced_is_shown_and_recalled_as_it_is_now(harness):
    history = [*START, *step(0, log_text(0, 2000, SECRET)), *steps(3, start=1)]
    harness.play(history)
    edited = [*START, history[2], result("call0", "[removed]"), *history[4:], *step(4)]
    assert harness.ask(edited).prompt == edited
    assert "thunder" not in all_that_it_can_see(harness, edited)


@pytest.mark.parametrize(
    "other",
    [
        [SYSTEM, user("Tidy the imports."), *steps(2, start=8), *step(20)],
        [*START, *steps(2, start=8), *step(20)],
        [*START, *steps(5, start=3), *step(20)],
        [SYSTEM, *steps(3, start=7), *step(20)],
        [SYSTEM, user("Go."), *steps(5, start=5), *step(20)],
    ],
    ids=["same last steps", "same opening and last steps", "same middle", "no opening", "short opening"],
)
def test_sharing_a_few_messages_never_joins_two_conversations(harness, store, other):
    harness.play(long_history(10))
    assert NEEDLE not in harness.ask(other).prompt_text + harness.recall(other, query="ZEBRA")
    assert len(conversations(store)) == 2


def test_sessions_with_clocks_that_begin_together_stay_apart(harness, store):
    def opening(issue, minute):
        return [SYSTEM, user(f"It is 10:{minute:02}. Fix issue {issue} today.")]

    for length in range(7):
        for issue in (12, 13):
            history = [*opening(issue, length), *steps(length, start=100 * issue, lines=2)]
            assert harness.ask(history).prompt == history
    titles = [row["title"] for row in rows(store, "SELECT title FROM conversations WHERE length = 13")]
    assert titles == [text_of(opening(issue, 0)[1]) for issue in (12, 13)]
    assert len(conversations(store)) == 2


def instructed(name):
    return user(f"<system-reminder>\nContents of CLAUDE.md: notes of {name}\n</system-reminder>\nRun the tests.")


def test_each_conversation_keeps_the_instructions_that_it_sent(harness, proxy, store):
    names = ("ALPHACORP", "BETACORP")
    histories = [[SYSTEM, instructed(name), *steps(14)] for name in names]
    for end in range(2, 32, 2):
        for history in histories:
            harness.ask(history[:end])
    for conversation, history, (own, other) in zip(conversations(store), histories, (names, names[::-1]), strict=True):
        seen = proxy.cli("export", conversation).stdout, harness.recall(history, ref="c1", lines="1-30")
        assert all(own in text and other not in text for text in seen)
        assert conversation in proxy.cli("search", own).stdout
    assert proxy.cli("forget", conversations(store)[0], "--yes").returncode == 0
    assert "notes of" not in proxy.cli("search", "ALPHACORP").stdout.replace("notes of BETACORP", "")
    assert not any(b"ALPHACORP" in path.read_bytes() for path in store.rglob("*") if path.is_file())
    assert harness.ask([*histories[1], *step(14)]).ok
    assert len(conversations(store)) == 1
    assert proxy.cli("verify").returncode == 0


@pytest.mark.parametrize("lines", [5, 2000], ids=["chapter", "artifact"])
def test_what_a_branch_changed_in_shared_messages_is_archived_and_forgotten_with_it(harness, proxy, store, lines):
    def history(name, start):
        output = f"{log_text(0, lines)}\n<system-reminder>notes of {name}</system-reminder>"
        return [SYSTEM, instructed(name), *step(0, output), *steps(6, start=1, lines=5), *step(start, lines=5)]

    def archive(messages):
        harness.ask([*messages, says(), user('::chapters continue chapter="m1-m9 Start" chapter=rest')])

    trunk, branch = history("ALPHACORP", 10), history("BETACORP", 20)
    harness.ask(trunk), harness.ask(branch), archive(branch), archive(trunk)
    first, second = conversations(store)
    exported = json.loads(proxy.cli("export", second).stdout)
    assert "BETACORP" in exported["chapters"][0]["markdown"]
    assert {artifact["message"] for artifact in exported["artifacts"]} == ({3} if lines > 5 else set())
    assert "BETACORP" not in proxy.cli("export", first).stdout + harness.recall(trunk, ref="c1", lines="1-30")
    assert proxy.cli("verify").returncode == 0
    proxy.cli("forget", second, "--yes").check_returncode()
    assert not any(b"BETACORP" in path.read_bytes() for path in store.rglob("*") if path.is_file())
    assert proxy.cli("verify").returncode == 0


def test_a_shared_opening_keeps_no_system_prompt_of_a_forgotten_conversation(harness, proxy, store):
    for start, name in enumerate(("ALPHACORP", "BETACORP")):
        harness.play([system(f"Notes of {name}."), user("Run the tests."), *steps(2, start=10 * start)])
    proxy.cli("forget", conversations(store)[0], "--yes").check_returncode()
    kept = b"".join(zstandard.decompress(row["data"]) for row in rows(store, "SELECT data FROM blobs"))
    assert b"BETACORP" in kept and b"ALPHACORP" not in kept


def test_instructions_that_are_renewed_are_kept_in_both_versions(harness, proxy, store):
    harness.play([SYSTEM, instructed("MONDAYCORP"), *steps(14)])
    resumed = [SYSTEM, instructed("FRIDAYCORP"), *steps(15)]
    assert "FRIDAYCORP" in (seen := harness.ask(resumed).prompt_text) and "MONDAYCORP" not in seen
    (conversation,) = conversations(store)
    exported = json.loads(proxy.cli("export", conversation).stdout)
    assert exported["messages"][0] == [instructed("FRIDAYCORP")]
    assert exported["versions"] == [{"message": 1, "items": [instructed("MONDAYCORP")]}]
    assert all(f"notes of {name}" in proxy.cli("search", name).stdout for name in ("MONDAYCORP", "FRIDAYCORP"))
    proxy.cli("forget", conversation, "--yes").check_returncode()
    assert not rows(store, "SELECT * FROM versions")
