"""Taking turns to write a store.

Our own processes queue on a lock file, and wait for each other patiently. So whoever then finds SQLite's lock taken
knows that another program has it, perhaps for hours, and gives up soon. After a wait in vain there is no more waiting
for that lock until it has been free, so that each request does not pay again.
"""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import lock_descriptor, unlock_descriptor

PATIENCE = 30.0  # seconds to wait for one of our own processes
_FOR_OTHER_PROGRAMS = 1.25  # seconds
_POLL = 0.002  # seconds


class WriteLock:
    """The right to write a store. The thread that holds it may take it again."""

    def __init__(self, path: Path) -> None:
        self._threads = threading.RLock()  # waiting here is fair and prompt; polling a file is neither
        self._path = path
        self._is_held = False
        self._file_wait = PATIENCE
        self._database_wait = _FOR_OTHER_PROGRAMS

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._threads:
            if self._is_held:
                yield
                return
            descriptor = self._lock_file()
            self._is_held = True
            try:
                yield
            finally:
                self._is_held = False
                unlock_descriptor(descriptor)
                os.close(descriptor)

    def _lock_file(self) -> int:
        """Every request takes this lock, and a `FileLock` would be a tenth of its latency."""
        descriptor, deadline = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), time.monotonic() + self._file_wait
        try:
            while not lock_descriptor(descriptor, blocking=False):
                if time.monotonic() >= deadline:
                    self._file_wait = 0
                    raise TimeoutError("another chapters process has it locked")
                time.sleep(_POLL)
        except BaseException:
            os.close(descriptor)
            raise
        self._file_wait = PATIENCE
        return descriptor

    def begin(self, connection: sqlite3.Connection) -> None:
        """Begin a write transaction. The caller holds this lock."""
        _set_timeout(connection, self._database_wait)
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                raise
            self._database_wait = 0
            raise TimeoutError("another program has the database locked") from error
        finally:
            _set_timeout(connection, PATIENCE)
        self._database_wait = _FOR_OTHER_PROGRAMS


def give_way() -> None:
    """Pause between the steps of a long job, so that another process that is polling for the lock gets it."""
    time.sleep(3 * _POLL)


def _set_timeout(connection: sqlite3.Connection, seconds: float) -> None:
    connection.execute(f"PRAGMA busy_timeout = {round(seconds * 1000)}")
