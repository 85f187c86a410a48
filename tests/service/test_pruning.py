"""The setting `prune_after`, and conversations that come back into use while they are being pruned."""

import threading
import time

from chapters.features.forgetting import Forgetting
from chapters.search import index
from chapters.store import catalog
from chapters.store.database import Store
from tests.cli.running import ids, report, run
from tests.cli.test_removing import execute, holding
from tests.support.chat import SYSTEM, says, user
from tests.support.process import wait_until

OLD, RECENT = [SYSTEM, user("Feed the okapi7741.")], [SYSTEM, user("Feed the walrus.")]


def age(store, days):
    seconds = days * 86400
    execute(store, f"UPDATE conversations SET updated = updated - {seconds}")
    execute(store, f"UPDATE requests SET time = time - {seconds}")


def test_the_proxy_prunes_only_when_told_to_and_only_what_is_old(proxy, harness, store):
    harness.ask(OLD)
    age(store, 2)
    harness.ask(RECENT)
    age(store, 29)
    proxy.restart()
    assert harness.ask([user("Good morning.")]).ok
    *kept, _ = ids(store)
    assert len(kept) == 2 and holding(store, "okapi7741")

    proxy.env["CHAPTERS_PRUNE_AFTER"] = "30d"
    proxy.restart()
    wait_until(lambda: "Pruned" in proxy.log(), "pruning", 60)
    assert "Pruned what was idle for 30d | conversations 1 | messages 1" in proxy.log()
    assert ids(store) == kept
    assert not holding(store, "okapi7741")
    assert report(store, "verify")["ok"]
    assert harness.ask(OLD).ok


def test_what_is_taken_up_again_or_not_reached_stays_and_can_be_searched(harness, store):
    harness.ask(OLD)
    harness.ask(RECENT)
    age(store, 40)
    opened, moment, stop = Store(store), time.time() - 86400, threading.Event()
    index.catch_up(opened)
    old = catalog.prunable(opened, moment)
    stop.set()
    assert Forgetting(opened, True, moment, stop).run(old).conversations == []

    index.catch_up(opened)
    assert harness.ask([*RECENT, says("Done."), user("And the seal.")]).ok
    index.catch_up(opened)
    assert Forgetting(opened, True, moment).run(old).conversations == [old[1].id]
    assert ids(store) == [old[0].id]
    assert report(store, "verify")["ok"]
    assert "Feed the walrus." in run(store, "search", "walrus").stdout
