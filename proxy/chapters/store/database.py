"""The store's folder: one SQLite database, and plain files beside it. It is private to its owner."""

import hmac
import os
import secrets
import sqlite3
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from chapters.codec import encode
from chapters.conversation.identity import FINGERPRINTS
from chapters.errors import ChaptersError, StoreError
from chapters.store import migrations
from chapters.store.locking import PATIENCE, WriteLock

DATABASE = "store.db"
TAPE_MISSES = "tape-misses.jsonl"
DRAFTS = f"{DATABASE}-drafts"  # the folder for files while they are being written
# Records that every deletion has been zeroed, since the database was made or last rewritten.
MARK_ZEROED = "INSERT OR REPLACE INTO meta VALUES ('zeroed', 'yes')"
_OURS = (".gitignore", f"{DATABASE}*", "artifacts", "chapters", "rules", "mirrors", "backups", TAPE_MISSES)
_SYNCED_AT_ONCE = 16  # files; the disk then serves them all with one flush
_SIGNS_OF_USE = (f"{DATABASE}-wal", "chapters/*/c[0-9]*-m*.md", f"artifacts/??/{'?' * 64}")


class Store:
    """An open store, which threads and processes may share. A `readonly` one cannot be changed by any call."""

    def __init__(self, root: Path, readonly: bool = False, create: bool = True) -> None:
        self.root = root
        self._mode = "ro" if readonly else "rw"
        self._local = threading.local()
        self._frozen = _is_frozen(root)
        self._lock = WriteLock(root / f"{DATABASE}-lock")
        self._upgraded_copy: sqlite3.Connection | None = None
        if not (root / DATABASE).exists():
            if readonly or not create:
                raise ChaptersError(f"There is no store in {root}. `chapters serve` makes one; --store names another.")
            self._create()
        self._check_format()
        self._upgrade()
        self.salt = self._meta("salt")
        self.fingerprint_version = self._fingerprint_version()

    def owner(self, api_key: str) -> str:
        """Return a salted hash that tells API keys apart without giving one away."""
        return hmac.new(self.salt.encode(), encode(api_key), "sha256").hexdigest()[:32]

    def damaged(self, cause: str) -> StoreError:
        return StoreError(f"The store in {self.root} is damaged: {cause}. It was left as it is; see `chapters verify`.")

    def all(self, sql: str, parameters: Sequence[object] = ()) -> list[sqlite3.Row]:
        with self._reporting("read"):
            return self._connection().execute(sql, parameters).fetchall()

    def one(self, sql: str, parameters: Sequence[object] = ()) -> Any:
        """The first row, or None."""
        return next(iter(self.all(sql, parameters)), None)

    @contextmanager
    def write_lock(self) -> Iterator[None]:
        """Keep our other threads and processes from writing, for work such as VACUUM that takes no transaction."""
        if self._mode == "ro":
            raise StoreError(f"Cannot write the store in {self.root}: it is open for reading only.")
        with self._reporting("write"), self._lock.held():
            yield

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Write all or nothing. A transaction that is opened inside another is part of the outer one."""
        with self.write_lock():
            connection = self._connection()
            if connection.in_transaction:
                yield connection
                return
            self._lock.begin(connection)
            with connection:
                yield connection

    @contextmanager
    def transaction_for(self, conversation: str) -> Iterator[sqlite3.Connection]:
        """Open a transaction unless the conversation was forgotten meanwhile, so that no request writes it back."""
        with self.transaction() as connection:
            if not self.one("SELECT 1 FROM conversations WHERE id = ?", [conversation]):
                raise StoreError(f"The conversation {conversation} was forgotten during this request. Send it again.")
            yield connection

    def write_file(self, path: str, data: bytes) -> None:
        self.write_files({path: data})

    def write_files(self, contents: Mapping[str, bytes]) -> None:
        """Write files so that each appears whole or not at all, and is on the disk before anything can cite it."""
        drafts = {path: self.root / DRAFTS / str(number) for number, path in enumerate(contents)}
        with self.transaction():  # for its lock, which other processes respect too
            for folder in sorted({DRAFTS, *(str(above) for path in contents for above in Path(path).parents[:-1])}):
                (self.root / folder).mkdir(mode=0o700, exist_ok=True)
            try:
                for path, draft in drafts.items():
                    with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:
                        file.write(contents[path])
                with ThreadPoolExecutor(_SYNCED_AT_ONCE) as pool:
                    list(pool.map(_sync, drafts.values()))
                for path, draft in drafts.items():
                    draft.replace(self.root / path)
            finally:
                self.clear_drafts()

    def clear_drafts(self) -> None:
        """Delete half-written files, including those that a killed process left."""
        with self.transaction():
            for draft in (self.root / DRAFTS).glob("*"):
                draft.unlink()

    def _check_format(self) -> None:
        version, newest = self.one("PRAGMA user_version")[0], migrations.FORMAT
        if version > newest:
            raise self._too_new(f"is in format {version}; this release reads {newest}")
        if version < 1:
            raise self.damaged(f"{DATABASE} is empty, or is another program's")
        with self._reporting("read"):
            unknown = migrations.unknown(self._connection())
        if unknown:
            raise self._too_new(f"has had the migration {unknown[0]}, which this release does not know")

    def _upgrade(self) -> None:
        """Run the pending migrations: on the store if it may be written, and otherwise on a private copy."""
        with self._reporting("upgrade"):
            if not migrations.pending(self._connection()):
                return
            if self._mode == "ro" or not all(os.access(path, os.W_OK) for path in (self.root, self.root / DATABASE)):
                self._mode = "ro"
                self._upgraded_copy = _upgraded_copy(self._connection())
                return
        with self.transaction() as connection:
            self._check_format()  # a later release may have got here first
            migrations.apply(connection)

    def _fingerprint_version(self) -> int:
        recorded = self._meta("fingerprint")
        if recorded not in map(str, FINGERPRINTS):
            raise self._too_new(f"has keys of fingerprint version {recorded[:20]}, which this release does not know")
        return int(recorded)

    def _meta(self, name: str) -> str:
        row = self.one("SELECT value FROM meta WHERE name = ?", [name])
        if row is None:
            raise self.damaged(f"its {name} is missing")
        return str(row[0])

    def _too_new(self, how: str) -> StoreError:
        return StoreError(f"The store in {self.root} {how}. Upgrade it.")

    def _connection(self) -> sqlite3.Connection:
        """Return this thread's connection, or the upgraded copy until another process has upgraded the store."""
        connection, copy = self._thread_connection(), self._upgraded_copy
        if copy and (copy.in_transaction or migrations.pending(connection)):
            return copy
        self._upgraded_copy = None
        return connection

    def _thread_connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            uri = f"{(self.root / DATABASE).absolute().as_uri()}?mode={self._mode}&immutable={self._frozen:d}"
            connection = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=PATIENCE)
            connection.row_factory = sqlite3.Row
            # A killed process loses nothing; a power cut may lose the last requests, which the harness sends again.
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute("PRAGMA secure_delete = ON")
            self._local.connection = connection
        return self._local.connection  # type: ignore[no-any-return]

    def _create(self) -> None:
        """Build the database aside and link it into place, so that one that exists is always complete."""
        with self._reporting("create"):
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            used = any(any(self.root.glob(pattern)) for pattern in _SIGNS_OF_USE)
            if used and not (self.root / DATABASE).exists():  # a rival may have made it just now
                raise StoreError(f"The store in {self.root} has no {DATABASE}. Restore it, or name another --store.")
            if not any(self.root.iterdir()):  # a folder with other things in it is not ours to close
                self.root.chmod(0o700)
            ignore = self.root / ".gitignore"
            ignore.touch(mode=0o600)
            with ignore.open("a", encoding="utf-8") as file:  # the folder may have one of its own
                file.write("".join(f"\n/{name}" for name in _OURS) + "\n")
            with tempfile.TemporaryDirectory(dir=self.root, prefix=f"{DATABASE}-") as folder:
                draft = Path(folder) / DATABASE
                draft.touch(mode=0o600)
                _build(draft)
                _place_unless_taken(draft, self.root / DATABASE)

    @contextmanager
    def _reporting(self, verb: str) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:  # in a column's name, or in SQLite's complaint about the schema
            raise self.damaged("its schema is unreadable") from error
        except (sqlite3.Error, OSError) as error:
            cause = str(error).partition(" with text ")[0]  # sqlite3 goes on to quote a value that it cannot decode
            kind = getattr(error, "sqlite_errorname", "")
            if kind.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise self.damaged(cause) from error
            hint = ". Is the disk full?" if kind.startswith("SQLITE_IOERR") else ""
            raise StoreError(f"Cannot {verb} the store in {self.root}: {cause}{hint}") from error


def _is_frozen(root: Path) -> bool:
    """Return whether SQLite cannot make its log here. It reads without one only when told that nothing changes."""
    return root.is_dir() and not os.access(root, os.W_OK) and not (root / f"{DATABASE}-wal").exists()


def _sync(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def _place_unless_taken(draft: Path, target: Path) -> None:
    try:
        target.hardlink_to(draft)  # unlike a rename, this cannot replace a rival's
    except OSError:
        if not target.exists():  # a file system without links
            draft.rename(target)


def _upgraded_copy(source: sqlite3.Connection) -> sqlite3.Connection:
    """Return a migrated, read-only copy for all threads. Its file has no name, so not even a kill leaves it behind."""
    copy = sqlite3.connect("", isolation_level=None, check_same_thread=False, cached_statements=0)
    copy.row_factory = sqlite3.Row
    source.backup(copy)
    migrations.apply(copy)
    copy.execute("PRAGMA query_only = ON")
    return copy


def _build(path: Path) -> None:
    scripts = sorted(files(__package__).joinpath("schema").iterdir(), key=lambda script: script.name)
    connection = sqlite3.connect(path)
    try:
        connection.executescript("\n".join(["BEGIN;", *(script.read_text("utf-8") for script in scripts)]))
        connection.execute("INSERT INTO meta VALUES ('salt', ?)", [secrets.token_hex(16)])
        connection.execute(MARK_ZEROED)
        connection.execute("PRAGMA user_version = 1")
        migrations.apply(connection)
        connection.execute("UPDATE meta SET value = ? WHERE name = 'fingerprint'", [max(FINGERPRINTS)])
        connection.commit()
        connection.execute("PRAGMA journal_mode = WAL")
    finally:
        connection.close()
