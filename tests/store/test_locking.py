"""A store that someone else is writing."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from chapters.errors import StoreError
from chapters.store import locking
from chapters.store.database import Store
from tests.support.chat import SYSTEM, steps, user
from tests.support.store import rows

START = [SYSTEM, user("Check the parts.")]


def test_requests_go_on_while_another_program_has_the_lock_and_are_stored_afterwards(harness, proxy, store):
    harness.ask(START)
    with closing(sqlite3.connect(store / "store.db", isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        began = time.monotonic()
        for count in range(1, 11):
            history = [*START, *steps(count, lines=1)]
            assert harness.ask(history).prompt == history
        assert time.monotonic() - began < 8  # waiting once for each would take over 12 seconds
    assert "another program has the database locked" in proxy.log()
    harness.ask(history)
    assert len(rows(store, "SELECT 1 FROM messages")) == len(history) - 1


def test_a_request_waits_for_one_of_our_own_commands(harness, store):
    with ThreadPoolExecutor() as pool, Store(store).transaction():
        asked = pool.submit(harness.ask, START)
        time.sleep(2)
        assert not asked.done()
    assert asked.result().ok
    assert len(rows(store, "SELECT 1 FROM messages")) == 1


def test_a_short_lock_by_another_program_is_waited_out_even_after_a_long_one(store):
    opened = Store(store)
    with closing(sqlite3.connect(store / "store.db", isolation_level=None)) as other, ThreadPoolExecutor() as pool:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="another program"):
            opened.clear_drafts()
        other.execute("ROLLBACK")
        opened.clear_drafts()
        other.execute("BEGIN IMMEDIATE")
        written = pool.submit(opened.write_file, "rules/a", b"a")
        time.sleep(0.2)
        other.execute("ROLLBACK")
        written.result()
    assert (store / "rules/a").exists()


def test_a_command_of_ours_that_hangs_is_waited_for_only_once(store, monkeypatch):
    monkeypatch.setattr(locking, "PATIENCE", 0.5)
    waiting = Store(store)
    with Store(store).transaction():
        began = time.monotonic()
        for _ in range(10):
            with pytest.raises(StoreError, match="another chapters process"):
                waiting.clear_drafts()
        assert time.monotonic() - began < 3
