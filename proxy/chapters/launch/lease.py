"""Keeping a proxy that `launch` started for just as long as any launch needs it.

Every launch holds a shared lock in the store. The proxy stops once it can take that lock for itself, and keeps it until
it has gone, so a launch never joins a proxy that is stopping. The system frees the lock of a launch that is killed.
"""

import signal
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import ReadWriteLock, Timeout

from chapters.errors import ChaptersError, StoreError
from chapters.store.database import DATABASE

_FILE = f"{DATABASE}-launches"  # a name that the .gitignore of every store covers
_PATIENCE = 30  # seconds
_POLL = 0.2  # seconds


@contextmanager
def held(store: Path) -> Iterator[None]:
    try:
        lock = ReadWriteLock(store / _FILE)
        lock.acquire_read(_PATIENCE)
    except Timeout:
        raise ChaptersError("The proxy of an earlier launch is still finishing a reply. Try again soon.") from None
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"Cannot lock {store / _FILE}: {error}") from error
    try:
        yield
    finally:
        lock.release()


def stop_when_free(store: Path) -> None:
    """From now on, send this process SIGTERM as soon as no launch holds a lease."""
    threading.Thread(target=_watch, args=[store], daemon=True).start()


def _watch(store: Path) -> None:
    lock = ReadWriteLock(store / _FILE)
    try:
        while not _taken(lock):
            time.sleep(_POLL)
    finally:  # also if the store has been deleted, since nothing else would stop this process
        signal.raise_signal(signal.SIGTERM)
    threading.Event().wait()  # keeps the lock


def _taken(lock: ReadWriteLock) -> bool:
    try:
        lock.acquire_write(blocking=False)  # a writer that waited would keep new launches out
    except Timeout:
        return False
    return True
