"""Checking that the store still holds what was written, and that everything cited in it is there."""

import re
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from chapters import codec
from chapters.conversation.identity import extend, variant_key
from chapters.errors import ChaptersError, StoreError
from chapters.store import artifacts, blobs, catalog, chapters, lineage, markdown, records, versions
from chapters.store.database import Store
from chapters.store.rules import rule_path
from chapters.window.view import artifact_path

INDEX = "search index"

_CITATION = re.compile(rf"\]{markdown.TARGET}$", re.M)
_UNREADABLE = (StoreError, ValueError, LookupError, TypeError, StopIteration)
_NO_ROW = "NOT EXISTS (SELECT 1 FROM"
# What is wrong, and the query for the places where it is.
_BROKEN_LINKS = {
    "its last message is missing": f"""SELECT 'conversation ' || id FROM conversations c
        WHERE {_NO_ROW} messages WHERE key = tip AND number = length)""",
    "the message before it is missing": f"""SELECT conversation || '/m' || number FROM messages m
        WHERE number > 1 AND {_NO_ROW} messages WHERE key = m.parent AND number = m.number - 1)""",
    "its conversation is missing": f"""SELECT conversation || '/m' || min(number) FROM messages m
        WHERE {_NO_ROW} conversations WHERE id = m.conversation) GROUP BY conversation""",
    "it does not end at a stored message": f"""SELECT path FROM chapters c
        WHERE {_NO_ROW} messages WHERE key = c.key AND number >= json_extract(c.labels, '$.last'))""",
    "it does not begin where the chapter before it ends": """SELECT c.path FROM chapters c
        LEFT JOIN chapters p ON p.id = c.previous
        WHERE json_extract(c.labels, '$.first') != coalesce(json_extract(p.labels, '$.last'), 0) + 1""",
    "the message that cites it is missing": f"""SELECT 'artifact ' || substr(sha, 1, 12) FROM artifacts a
        WHERE {_NO_ROW} messages WHERE key = a.key)""",
    "the view that it grew from is missing": f"""SELECT 'view ' || id || ' of ' || conversation FROM views v
        WHERE parent IS NOT NULL AND {_NO_ROW} views WHERE id = v.parent)""",
    "the chapter that it cites is missing": f"""SELECT 'view ' || id || ' of ' || conversation FROM views v
        WHERE chapter IS NOT NULL AND {_NO_ROW} chapters WHERE id = v.chapter)""",
}


@dataclass(frozen=True)
class Problem:
    """Something that is wrong at `where`. `copy` is a sound blob from which the file there can be written again."""

    where: str
    what: str
    copy: str | None = None

    @property
    def repairable(self) -> bool:
        return self.copy is not None or self.where == INDEX


@dataclass(frozen=True)
class Verification:
    """The result of `verify`: how many things of each kind were checked, and what is wrong."""

    checked: dict[str, int]
    problems: list[Problem]


def verify(store: Store, index_is_intact: Callable[[Store], bool]) -> Verification:
    """Check the whole store. `index_is_intact` is `search.index.is_intact`."""
    checks: list[Callable[[Store], Iterator[Problem]]] = [_database, _links, _messages, _versions, _views, _files]
    problems: list[Problem] = []
    checked: dict[str, int] = {}
    with catalog.snapshot(store):
        try:
            for check in checks:
                problems.extend(check(store))
            if not index_is_intact(store):
                problems.append(Problem(INDEX, "it does not match the messages"))
            for table in ("conversations", "messages", "chapters"):
                checked[table] = store.one(f"SELECT count(*) FROM {table}")[0]
            checked["artifacts"] = store.one("SELECT count(DISTINCT sha) FROM artifacts")[0]
        except StoreError as error:
            problems.append(Problem("database", f"checking had to stop. {error}"))
    return Verification(checked, problems)


def repair(store: Store, problem: Problem, rebuild_index: Callable[[Store], None]) -> None:
    """Mend a repairable problem. `rebuild_index` is `search.index.rebuild`."""
    if problem.copy:
        with store.transaction():  # so that a file is not written back while its conversation is being forgotten
            store.write_file(problem.where, blobs.get(store, problem.copy))
    elif problem.where == INDEX:
        rebuild_index(store)


def _database(store: Store) -> Iterator[Problem]:
    return (Problem("database", row[0]) for row in store.all("PRAGMA integrity_check(20)") if row[0] != "ok")


def _links(store: Store) -> Iterator[Problem]:
    return (Problem(row[0], what) for what, query in _BROKEN_LINKS.items() for row in store.all(query))


def _messages(store: Store) -> Iterator[Problem]:
    """Check each message against its key, which is a hash of it and of all that came before."""
    query = "SELECT m.*, dialect FROM messages m CROSS JOIN conversations c ON c.id = m.conversation"
    for row in _paged(store, query):
        try:
            message = lineage.read_message(store, row["dialect"], row["body"])
            key = extend(row["parent"], message, store.fingerprint_version)
            intact = row["key"] == key or row["key"] == variant_key(key, message)
        except _UNREADABLE:
            intact = False
        if not intact:
            yield Problem(f"{row['conversation']}/m{row['number']}", "its text is missing or altered")


def _versions(store: Store) -> Iterator[Problem]:
    for (conversation,) in store.all("SELECT DISTINCT conversation FROM versions"):
        try:
            for _ in versions.every(store, lineage.load(store, conversation)):
                pass  # reading one checks its checksum
        except (*_UNREADABLE, ChaptersError):
            yield Problem(f"conversation {conversation}", "a later version of a message is altered")


def _views(store: Store) -> Iterator[Problem]:
    for (sha,) in store.all("SELECT DISTINCT header FROM views"):
        if _copy(store, sha) is None:
            yield Problem(f"header {sha[:12]}", "its text is missing or altered")
    for row in _paged(store, "SELECT * FROM views m"):
        try:
            records.read_entries(blobs.unpack(store, row["entries"]))
            records.read_gauge(row["gauge"])
        except _UNREADABLE:
            yield Problem(f"view {row['id']} of {row['conversation']}", "its entries are missing or altered")


def _files(store: Store) -> Iterator[Problem]:
    stored: dict[str, bool] = dict(map(tuple, store.all("SELECT sha, max(has_file) FROM artifacts GROUP BY sha")))
    for sha, has_file in stored.items():
        if has_file:
            yield from _file(store, artifact_path(sha), sha, _copy(store, sha))
        elif _copy(store, sha) is None:
            yield Problem(f"artifact {sha[:12]}", "its bytes are missing or altered")
    for (sha,) in store.all("SELECT sha FROM rules"):
        yield from _file(store, rule_path(sha), sha, _copy(store, sha))
    for row in store.all("SELECT * FROM chapters"):
        if not _labels_agree(row):
            yield Problem(row["path"], "its labels are unreadable, or are another chapter's")
        data = _copy(store, row["sha"])
        yield from _file(store, row["path"], row["sha"], data)
        unknown = set(_CITATION.findall(codec.decode(data or b""))) - stored.keys()
        if unknown:
            for sha in unknown & _really_cited(store, row, unknown):
                yield Problem(row["path"], f"it cites artifact {sha[:12]}, which is missing")


def _labels_agree(row: sqlite3.Row) -> bool:
    try:
        chapter = chapters.from_labels(row["labels"])
        return (chapter.id, chapter.path) == (row["id"], row["path"])
    except _UNREADABLE:
        return False


def _really_cited(store: Store, row: sqlite3.Row, otherwise: set[str]) -> set[str]:
    """Return the artifacts that a chapter itself cites. A message in it may quote another store's citations."""
    try:
        chapter = chapters.from_labels(row["labels"])
        holder = store.one("SELECT conversation FROM messages WHERE key = ?", [row["key"]])[0]
        messages = lineage.load(store, holder).messages
        return {artifact.sha for artifact in markdown.chapter_body(messages, chapter)[1]}
    except _UNREADABLE:
        return otherwise


def _file(store: Store, path: str, sha: str, copy: bytes | None) -> Iterator[Problem]:
    if copy is None:
        yield Problem(path, "the database's copy is missing or altered")
    if not artifacts.is_intact(store, path, sha):
        what = "the file does not match its hash" if (store.root / path).exists() else "the file is missing"
        yield Problem(path, what, None if copy is None else sha)


def _copy(store: Store, sha: str) -> bytes | None:
    try:
        return blobs.get(store, sha)
    except StoreError:
        return None


def _paged(store: Store, query: str) -> Iterator[sqlite3.Row]:
    after = 0
    while rows := store.all(f"{query} WHERE m.id > ? ORDER BY m.id LIMIT 500", [after]):
        yield from rows
        after = rows[-1]["id"]
