"""Deleted text leaves the database's files, without a rewrite and whatever else is going on."""

import random
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from chapters.errors import StoreError
from chapters.store import erasure
from chapters.store.database import Store


def filled(store):
    """A store with the rows of eight owners mixed in its pages, as conversations' are."""
    opened, pick = Store(store), random.Random(1)
    with opened.transaction() as connection:
        connection.execute("CREATE TABLE jottings (owner, text)")
        for number in range(20_000):
            owner = pick.randrange(8)
            times = 900 if number % 500 == 0 else pick.randrange(3, 120)
            connection.execute("INSERT INTO jottings VALUES (?, ?)", [owner, f"<owner{owner}:{number}>" * times])
    return opened


def delete(opened, owner):
    with opened.transaction() as connection:
        connection.execute("DELETE FROM jottings WHERE owner = ?", [owner])


def traces(store, owner):
    return sum(file.read_bytes().count(b"<owner%d:" % owner) for file in store.glob("store.db*") if file.is_file())


def test_the_copies_that_moved_rows_left_are_zeroed_and_nothing_else_is(store):
    opened = filled(store)
    kept = [tuple(row) for row in opened.all("SELECT * FROM jottings WHERE owner > 4")]
    for owner in range(5):
        delete(opened, owner)
    opened.all("PRAGMA wal_checkpoint(TRUNCATE)")
    pages = opened.one("PRAGMA page_count")[0]
    assert sum(traces(store, owner) for owner in range(5)), "secure_delete alone would do"

    erasure.erase(opened)

    assert not any(traces(store, owner) for owner in range(5))
    assert opened.one("PRAGMA page_count")[0] == pages
    assert opened.one("PRAGMA integrity_check")[0] == "ok"
    assert [tuple(row) for row in opened.all("SELECT * FROM jottings")] == kept


def test_a_store_that_was_not_always_zeroed_is_rewritten_once(store):
    opened = filled(store)
    opened.all("PRAGMA secure_delete = OFF")
    opened.all("DELETE FROM meta WHERE name = 'zeroed'")
    delete(opened, 0)
    reopened = Store(store)
    erasure.prepare(reopened)
    assert not reopened.one("PRAGMA freelist_count")[0]
    delete(reopened, 1)
    erasure.prepare(reopened)
    erasure.erase(reopened)
    assert reopened.one("PRAGMA freelist_count")[0]
    assert not (traces(store, 0) or traces(store, 1))


def test_writers_go_on_while_a_reader_is_waited_for(store, monkeypatch):
    opened = filled(store)
    with closing(sqlite3.connect(store / "store.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT count(*) FROM jottings").fetchall()
        delete(opened, 0)
        with monkeypatch.context() as patch, pytest.raises(StoreError, match=r"still reading.*chapters prune"):
            patch.setattr(erasure, "_PATIENCE", 0.2)
            erasure.erase(opened)

        erasing = threading.Thread(target=erasure.erase, args=[Store(store)])
        erasing.start()
        for owner in (1, 2, 3):
            time.sleep(0.1)
            delete(opened, owner)
        assert erasing.is_alive()
    erasing.join()
    assert not any(traces(store, owner) for owner in range(4))
