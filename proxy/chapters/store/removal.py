"""Removing conversations for good, while keeping all that the remaining branches stand on.

A message is filed under the conversation that first sent it, but is part of every branch that forks after it. So the
tree of messages decides what goes: whatever hangs on a message shares that message's fate.
"""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from chapters.store.database import TAPE_MISSES, Store
from chapters.window.view import artifact_path

_GONE = "(SELECT key FROM temp.fates WHERE heir IS NULL)"
_DOOMED = "(SELECT id FROM temp.doomed)"


@dataclass(frozen=True)
class Removal:
    """What is removed. `inherited` counts, for each remaining branch, the messages that stay as it shares them."""

    conversations: list[str]
    messages: int
    inherited: dict[str, int]


def plan(store: Store, conversations: Collection[str]) -> Removal:
    """What `remove` would do."""
    return _summary(conversations, _fates(store, conversations))


def remove(store: Store, conversations: Collection[str], unindex: Callable[[Store, list[int]], None]) -> Removal:
    """Remove the conversations, all or none. Copies of their text linger in the database until `erasure.erase`.

    `unindex` is `search.index.remove`. It is given the ids of the messages that go, while they are still stored.
    """
    with store.transaction() as connection:
        fates = _fates(store, conversations)
        connection.execute("CREATE TEMP TABLE doomed (id PRIMARY KEY)")
        connection.execute("CREATE TEMP TABLE fates (key PRIMARY KEY, heir)")
        connection.executemany("INSERT INTO temp.doomed VALUES (?)", ([name] for name in conversations))
        connection.executemany("INSERT INTO temp.fates VALUES (?, ?)", fates.items())
        blobs, files = _cited_blobs(store), _cited_files(store)

        unindex(store, _column(store, f"SELECT id FROM messages WHERE key IN {_GONE}"))
        _delete_rows(store, connection)
        _mend_tree(store, connection)
        connection.executemany("DELETE FROM blobs WHERE sha = ?", ([sha] for sha in blobs - _cited_blobs(store)))
        connection.execute("DROP TABLE temp.doomed")
        connection.execute("DROP TABLE temp.fates")
        # Before the commit: if this is cut short the conversations are still listed, and can be removed again.
        _delete_files(store, files | _in_folders(store, conversations))
        store.clear_drafts()
        if conversations:
            (store.root / TAPE_MISSES).unlink(missing_ok=True)  # it quotes requests, and names no conversation
    return _summary(conversations, fates)


def doomed_messages(store: Store, conversations: Collection[str]) -> list[int]:
    """The ids of the messages that `remove` would delete, in order."""
    fates, query = _fates(store, conversations), "SELECT id, key FROM messages WHERE conversation = ?"
    rows = (row for name in conversations for row in store.all(query, [name]))
    return sorted(row["id"] for row in rows if fates.get(row["key"], "") is None)


def size_of(store: Store, conversation: str) -> int:
    """About how many bytes removing a conversation would free."""
    query = """SELECT total(length(m.body) + (
            SELECT total(length(b.data)) FROM json_each(m.blobs) cited JOIN blobs b ON b.sha = cited.value))
        FROM messages m WHERE m.conversation = ?"""
    return int(store.one(query, [conversation])[0])


def _fates(store: Store, conversations: Collection[str]) -> dict[bytes, str | None]:
    """For each of their messages, the oldest remaining branch that has it in its past, if there is one."""
    query = "SELECT key, parent FROM messages WHERE conversation = ?"
    parents = {row["key"]: row["parent"] for name in conversations for row in store.all(query, [name])}
    fates: dict[bytes, str | None] = dict.fromkeys(parents)
    doomed = set(conversations)
    forks = """SELECT c.id, m.parent FROM conversations c
        JOIN messages m ON m.conversation = c.id AND m.number = c.fork + 1 ORDER BY c.created"""
    for branch, key in store.all(forks):
        while branch not in doomed and key in fates and fates[key] is None:
            fates[key], key = branch, parents[key]
    return fates


def _summary(conversations: Collection[str], fates: dict[bytes, str | None]) -> Removal:
    heirs = Counter(filter(None, fates.values()))
    return Removal(list(conversations), len(fates) - heirs.total(), dict(heirs))


def _delete_rows(store: Store, connection: sqlite3.Connection) -> None:
    """Delete from every table with a `key` or a `conversation` column, so that a new table needs no code here."""
    # A view can be filed under a reply that has not come back yet, and so hang on no message. If a side request
    # made it, it still bears the trunk's id, and only its length gives it away.
    connection.execute(
        f"""DELETE FROM views WHERE parent IS NULL AND key NOT IN (SELECT key FROM messages) AND EXISTS (
            SELECT 1 FROM conversations c WHERE c.id IN {_DOOMED}
            AND c.parent = views.conversation AND views.length BETWEEN c.fork + 2 AND c.length + 1)"""
    )
    keyed, owned = _tables_with(store, "key"), _tables_with(store, "conversation")
    for table in keyed:
        connection.execute(f"DELETE FROM {table} WHERE key IN {_GONE}")
    connection.execute("UPDATE messages SET conversation = heir FROM temp.fates WHERE fates.key = messages.key")
    for table in keyed & owned - {"messages"}:
        connection.execute(
            f"""UPDATE {table} SET conversation = m.conversation FROM messages m
            WHERE m.key = {table}.key AND {table}.conversation IN {_DOOMED}"""
        )
    for table in owned:
        connection.execute(f"DELETE FROM {table} WHERE conversation IN {_DOOMED}")
    orphans = """DELETE FROM views WHERE parent IS NOT NULL AND parent NOT IN (SELECT id FROM views)
        OR chapter IS NOT NULL AND chapter NOT IN (SELECT id FROM chapters)"""
    while connection.execute(orphans).rowcount:
        pass
    connection.execute(f"DELETE FROM links WHERE earlier IN {_DOOMED}")
    connection.execute(f"DELETE FROM conversations WHERE id IN {_DOOMED}")


def _mend_tree(store: Store, connection: sqlite3.Connection) -> None:
    """Make each branch fork at its oldest message, and the holder of a tree's first message its root."""
    connection.execute(
        """UPDATE conversations SET (fork, parent) = (
            SELECT m.number - 1, (SELECT conversation FROM messages WHERE key = m.parent)
            FROM messages m WHERE m.conversation = conversations.id ORDER BY m.number LIMIT 1)
        WHERE parent IS NOT NULL AND EXISTS (SELECT 1 FROM messages WHERE conversation = conversations.id)"""
    )
    roots = connection.execute("SELECT id, root FROM conversations WHERE parent IS NULL AND root != id").fetchall()
    for table in _tables_with(store, "root"):
        connection.executemany(f"UPDATE {table} SET root = ? WHERE root = ?", roots)


def _cited_blobs(store: Store) -> set[str]:
    lists = (f"SELECT blobs FROM {table} WHERE blobs != '[]'" for table in _tables_with(store, "blobs"))
    cited = {sha for query in lists for listed in _column(store, query) for sha in json.loads(listed)}
    singly = "SELECT header FROM views UNION SELECT sha FROM chapters UNION SELECT sha FROM artifacts"
    return cited.union(_column(store, singly))


def _cited_files(store: Store) -> set[str]:
    artifacts = map(artifact_path, _column(store, "SELECT sha FROM artifacts"))
    return {*_column(store, "SELECT path FROM chapters"), *artifacts}


def _in_folders(store: Store, conversations: Iterable[str]) -> set[str]:
    """Return the files in these conversations' folders, since a crash can leave a chapter's file with no row."""
    files = (file for name in conversations for file in (store.root / "chapters" / name).glob("*.md"))
    return {file.relative_to(store.root).as_posix() for file in files}


def _delete_files(store: Store, candidates: set[str]) -> None:
    files = [store.root / path for path in candidates - _cited_files(store)]
    for file in files:
        file.unlink(missing_ok=True)
    for folder in {file.parent for file in files}:
        with suppress(OSError):  # it has other files in it
            folder.rmdir()


def _tables_with(store: Store, column: str) -> set[str]:
    query = """SELECT t.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = ?"""
    return {row[0] for row in store.all(query, [column])}


def _column(store: Store, query: str) -> list[Any]:
    return [row[0] for row in store.all(query)]
