"""Leaving no deleted text in the database's files.

Every connection zeroes what it deletes. That leaves the log, which is emptied, and stale copies in the unused parts of
pages, which `pages` zeroes. VACUUM does both and gives space back, but writers wait while it copies the whole database.
"""

import logging
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chapters.errors import StoreError
from chapters.store import locking, pages
from chapters.store.database import DATABASE, MARK_ZEROED, Store

log = logging.getLogger(__name__)

_PATIENCE = 60  # seconds for which a reader may keep the log from being emptied
_AT_A_TIME = 0.1  # seconds for which writers wait, each time that it is tried
_AGAIN = "Deleted text may still be in the database's files. `chapters prune`, with no age, clears it."


def prepare(store: Store) -> None:
    """Rewrite, once and before any request waits for it, a store whose deletions were not zeroed from the start."""
    try:
        if not _is_zeroed(store):
            _vacuum(store)
            store.all("PRAGMA wal_checkpoint(PASSIVE)")
    except StoreError as error:
        log.warning("%s. The first `chapters forget` will rewrite the database instead.", error)


def erase(store: Store, shrink: bool = False) -> None:
    """Leave nothing that was deleted in the database or its log. With `shrink`, give its space back too."""
    try:
        if shrink or not _is_zeroed(store):
            _vacuum(store)
            with _log_emptied(store):
                return
        _zero_pages(store, "--read")  # so that the lock is not held while a cold disk is read
        with _log_emptied(store):
            _zero_pages(store)
            store.all("PRAGMA shrink_memory")  # a page in this connection's cache could be written back as it was
            store.all(MARK_ZEROED)  # any write makes the other connections drop theirs
    except StoreError as error:
        raise StoreError(f"{str(error).rstrip('.')}. {_AGAIN}") from error


def size_in_use(store: Store) -> int:
    """The bytes that `shrink` would copy."""
    query = """SELECT (page_count - freelist_count) * page_size
        FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
    return int(store.one(query)[0])


def _is_zeroed(store: Store) -> bool:
    return store.one("SELECT 1 FROM meta WHERE name = 'zeroed'") is not None


def _vacuum(store: Store) -> None:
    with store.write_lock():
        store.all("VACUUM")
        with store.transaction() as connection:
            connection.execute(MARK_ZEROED)


@contextmanager
def _log_emptied(store: Store) -> Iterator[None]:
    """A transaction that starts with an empty log. While readers are in the way, writers get their turns."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        store.all("PRAGMA wal_checkpoint(PASSIVE)")  # most of the copying, while others can still write
        with store.write_lock():
            if _truncate_log(store):
                with store.transaction():
                    if not _log_of(store).stat().st_size:  # or another program wrote just now
                        yield
                        return
        time.sleep(2 * _AT_A_TIME)
    raise StoreError("Another program is still reading the store.")


def _truncate_log(store: Store) -> bool:
    store.all(f"PRAGMA busy_timeout = {_AT_A_TIME * 1000:.0f}")
    try:
        return not store.one("PRAGMA wal_checkpoint(TRUNCATE)")["busy"]
    finally:
        store.all(f"PRAGMA busy_timeout = {locking.PATIENCE * 1000:.0f}")


def _log_of(store: Store) -> Path:
    database = (store.root / DATABASE).resolve()
    return database.with_name(f"{database.name}-wal")


def _zero_pages(store: Store, *flags: str) -> None:
    command = [sys.executable, "-I", pages.__file__, str(store.root / DATABASE), *flags]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise StoreError(f"Cannot zero the unused parts of the store in {store.root}: {cause}")
