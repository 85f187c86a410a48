"""`forget` and `prune`, while the proxy runs."""

import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest
import zstandard

from chapters.cli import output
from chapters.features import forgetting
from chapters.search import index
from chapters.store import lineage, links
from chapters.store.database import Store
from tests.cli.running import ids, report, run
from tests.support.chat import SYSTEM, Harness, log_text, recalls, says, step, steps, system, user
from tests.support.model import Reply
from tests.support.process import wait_until

pytestmark = pytest.mark.model(window=8192)

AGES = [("conversations SET updated", "id"), ("requests SET time", "conversation")]
SECRET = "xylophonemarmalade"
SHARED = [SYSTEM, user("Fix the build."), *step(100, log_text(1, 3000, "port is 4417")), *steps(12), says("Fixed.")]
PRIVATE = [user(f"The word is {SECRET}."), *step(200, log_text(2, 3000, SECRET)), *steps(12, 20)]


def holding(store, word=SECRET):
    """Files that have the word in them: as it is, as the index abbreviates it, or in any zstd frame."""

    def texts(data):
        yield data
        for frame in data.split(zstandard.FRAME_HEADER)[1:]:
            with suppress(zstandard.ZstdError):
                yield zstandard.ZstdDecompressor().decompressobj().decompress(zstandard.FRAME_HEADER + frame)

    files = [file for file in store.rglob("*") if file.is_file()]
    return [file.name for file in files if any(word[3:].encode() in text for text in texts(file.read_bytes()))]


def execute(store, *statements):
    with closing(sqlite3.connect(store / "store.db")) as connection, connection:
        return [connection.execute(statement).fetchall() for statement in statements][-1]


def test_forgetting_leaves_no_trace_and_the_history_can_be_sent_again(harness, store):
    history = [system(f"You guard {SECRET}."), *PRIVATE]
    first = harness.play(history)[-1]
    assert SECRET in harness.recall(history, query=SECRET)  # filed under a reply that never comes back
    assert harness.ask([SYSTEM, user("Something else.")]).ok
    other, private = ids(store)
    execute(
        store, "CREATE TABLE jottings (conversation, text)", f"INSERT INTO jottings VALUES ('{private}', '{SECRET}')"
    )
    index.catch_up(Store(store))
    assert len(holding(store)) >= 3

    run(store, "forget", private)

    assert holding(store) == []
    assert ids(store) == [other]
    assert report(store, "search", SECRET) == []
    assert report(store, "search", "something")[0]["conversation"] == other
    assert not [*store.glob("chapters/*"), *store.glob("artifacts/*")]
    assert report(store, "verify")["ok"]
    assert harness.play(history)[-1].prompt == first.prompt
    assert SECRET in harness.recall([*history, says("Found."), user("Again?")], query=SECRET)
    assert report(store, "verify")["ok"]


def test_a_branch_keeps_its_past_and_its_view_when_the_trunk_is_forgotten(harness, proxy, store):
    harness.play([*SHARED, *PRIVATE])
    branch = [*SHARED, user("Now the docs.")]
    before = harness.ask(branch).prompt
    assert harness.ask([*SHARED[:6], says("So far so good."), user("Stop there.")]).ok
    trunk, heir, early = ids(store)

    removal = report(store, "forget", trunk)

    assert (removal["messages"], removal["inherited"]) == (len(PRIVATE), {heir: len(SHARED) - 1})
    assert holding(store) == []
    tree = [(each["id"], each["root"], each["parent"], each["fork"]) for each in report(store, "list")]
    assert tree == [(heir, heir, None, 0), (early, heir, heir, 5)]
    assert report(store, "verify")["ok"]
    proxy.restart()
    assert harness.ask(branch).prompt == before
    assert "port is 4417" in harness.recall(branch, query="port")
    assert "Fix the build." in harness.recall(branch, ref="c1")

    run(store, "forget", heir, "--branches")
    assert holding(store, "Fix the build") == []
    assert execute(store, "SELECT count(*) FROM blobs") == [(0,)]


def test_forgetting_a_branch_leaves_the_trunk_its_pending_recall(harness, store):
    asked = [*SHARED, user("Which port?")]
    harness.play(SHARED)
    harness.ask(asked, recalls(query="port"), says("4417."))
    harness.play([*SHARED, *PRIVATE], start=len(SHARED))

    run(store, "forget", ids(store)[1])

    assert holding(store) == []
    assert "chapters_recall" in str(harness.ask([*asked, says("4417."), user("Thanks.")]).prompt[-5:])
    assert report(store, "verify")["ok"]


def test_forgetting_beside_a_busy_proxy_needs_no_rewrite(harness, proxy, store, monkeypatch):
    monkeypatch.setattr(forgetting, "_QUICKLY_COPIED", 0)
    harness.play([SYSTEM, *PRIVATE])
    [private] = ids(store)
    index.catch_up(Store(store))
    stop, outcomes = threading.Event(), []

    def keep_asking():
        with Harness(proxy.url) as other:
            while not stop.is_set():
                outcomes.append(other.ask([SYSTEM, user(f"Look at part {len(outcomes)}."), *steps(2)]))

    with ThreadPoolExecutor() as pool:
        asking = [pool.submit(keep_asking) for _ in range(2)]
        try:
            wait_until(lambda: outcomes)
            run(store, "forget", private)
        finally:
            stop.set()
    assert not any(each.result() for each in asking) and all(outcome.ok for outcome in outcomes)
    assert holding(store) == []
    assert "locked" not in proxy.log()
    assert report(store, "verify")["ok"]


def test_forgetting_during_a_request(harness, store):
    history = [SYSTEM, user(f"The word is {SECRET}.")]
    answer = says("I have it now.")
    with harness.open(history, recalls(query=SECRET), Reply(answer, pace=0.15)) as live:
        pieces = live.iter_bytes()
        next(piece for piece in pieces if b'"I' in piece)
        run(store, "forget", *ids(store))
        list(pieces)

    assert holding(store) == []
    assert harness.ask([*history, answer, user("Go on.")]).ok
    assert report(store, "verify")["ok"]


def test_a_person_is_asked_first_and_a_script_must_give_the_whole_id(harness, store, monkeypatch):
    assert harness.ask([SYSTEM, user("Hello.")]).ok
    [name] = ids(store)
    assert "whole id" in run(store, "forget", name[:3], status=1).stderr
    monkeypatch.setattr(output, "can_ask", lambda: True)
    run(store, "forget", name[:3], typed="n\n", status=1)
    assert ids(store) == [name]
    run(store, "forget", name[:3], typed="y\n")
    assert ids(store) == []


def test_prune_goes_by_the_last_request_and_keeps_what_a_branch_cites(harness, store):
    harness.play([*SHARED, *PRIVATE])
    branch = [*SHARED, user("Now the docs.")]
    before = harness.ask(branch).prompt
    trunk, heir = ids(store)
    long_ago = time.time() - 40 * 86400
    execute(store, f"UPDATE conversations SET updated = {long_ago}", f"UPDATE requests SET time = {long_ago}")
    assert harness.ask(branch).ok  # a retry

    assert report(store, "prune")["conversations"] == []
    assert report(store, "prune", "--older-than", "6w")["conversations"] == []
    assert report(store, "prune", "--older-than", "30d", "--project", "other")["conversations"] == []
    assert "not an age" in run(store, "prune", "--older-than", "30", status=1).stderr
    planned = report(store, "prune", "--older-than", "30d", "--dry-run")
    assert ids(store) == [trunk, heir]
    assert report(store, "prune", "--older-than", "30d") == planned | {"dry_run": False}

    assert ids(store) == [heir]
    assert harness.ask(branch).prompt == before
    assert report(store, "verify")["ok"]


def test_a_conversation_that_another_goes_on_from_is_not_pruned_and_the_link_is_inherited(harness, store):
    resumed = [SYSTEM, user("As I was saying."), says("Yes?")]
    for history in ([SYSTEM, user("At first.")], [*resumed, user("This way.")], [*resumed, user("That way.")]):
        assert harness.ask(history).ok
    trunk, branch, earlier = ids(store)
    opened = Store(store)
    links.link(opened, lineage.load(opened, trunk), 1, earlier)
    execute(store, *(f"UPDATE {table} = 0 WHERE {column} != '{branch}'" for table, column in AGES))

    assert report(store, "prune", "--older-than", "1d")["conversations"] == [trunk]
    assert links.linked(opened, lineage.load(opened, branch)) == [earlier]
    run(store, "forget", earlier)
    assert execute(store, "SELECT * FROM links") == []
