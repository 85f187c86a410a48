"""Keeping the search index: FTS5 over the words of every message, in the order in which they were stored.

The index may lag, and can be thrown away at any time. `lookup` reads it, and scans the messages that it lacks.
"""

import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from chapters.errors import StoreError
from chapters.search import merging, notes
from chapters.search.words import inner, scope_word, spaced
from chapters.store import lineage
from chapters.store.database import Store

PIECES = 4096  # to a message at most, which is more than the largest request holds
MESSAGES = """SELECT m.id, conversation, number, owner, project, dialect, body
    FROM messages m CROSS JOIN conversations c ON c.id = m.conversation"""

_PIECE = 1 << 16  # characters; also about the most that one transaction indexes
_ROW_COST = 200  # characters that take as long to index as a row does
_OVERLAP = 256  # so that a word or phrase at the edge is whole in one of the two
_MOST_REMOVED = 5000  # messages; past this and half of the index, it is quicker to index the rest again
_REMOVED_AT_ONCE = 50


class _Piece(NamedTuple):
    id: int
    words: str
    last: bool

    @property
    def checksum(self) -> int:
        return zlib.crc32(self.words.encode())


def frontier(store: Store) -> int:
    """Return the id of the next piece to index."""
    row = store.one("SELECT id, last FROM search_pieces ORDER BY id DESC LIMIT 1")
    if row is None:
        return 0
    return int((row["id"] // PIECES + 1) * PIECES if row["last"] else row["id"] + 1)


def steps(store: Store) -> Iterator[int]:
    """Index what is new, in one small transaction for each item taken. An item is how many pieces that covered."""
    start = frontier(store)
    for batch in _batches(_pending(store, start)):
        with store.transaction() as connection:
            messages = {piece.id // PIECES for piece in batch}
            if frontier(store) != start or not all(_exists(store, message) for message in messages):
                return  # another process has indexed these, or forgotten them
            connection.executemany("INSERT INTO search (rowid, words) VALUES (?, ?)", (piece[:2] for piece in batch))
            rows = ((piece.id, piece.checksum, piece.last) for piece in batch)
            connection.executemany("INSERT INTO search_pieces VALUES (?, ?, ?)", rows)
            start = frontier(store)
        yield len(batch)
    yield from notes.steps(store)


def catch_up(store: Store) -> int:
    return sum(steps(store))


def remove(store: Store, messages: Collection[int]) -> None:
    """Take these messages, which must still be stored, out of the index. Their words linger until `purging`."""
    notes.forget(store, messages)
    with store.transaction():
        list(withdrawing(store, messages))


def withdrawing(store: Store, messages: Collection[int]) -> Iterator[None]:
    """Take messages out of the index, in a small transaction for each item taken."""
    indexed = [message for message in sorted(messages) if _checksums(store, message)]
    if len(indexed) > max(_MOST_REMOVED, store.one("SELECT count(*) FROM search_pieces")[0] // 2):
        clear(store)
        return
    for start in range(0, len(indexed), _REMOVED_AT_ONCE):  # in order, since FTS5 writes each time that ids go down
        batch = indexed[start : start + _REMOVED_AT_ONCE]
        rows = (row for message in batch for row in store.all(f"{MESSAGES} WHERE m.id = ?", [message]))
        pieces = [piece for row in rows for piece in _pieces(store, row)]
        with store.transaction() as connection:
            checksums = {piece: crc for message in batch for piece, crc in _checksums(store, message).items()}
            held = [piece for piece in pieces if piece.id in checksums]
            # FTS5 removes a row by being given its words again. Any other words would leave some behind.
            if {piece.id: piece.checksum for piece in held} != checksums:
                clear(store)
                return
            delete = "INSERT INTO search (search, rowid, words) VALUES ('delete', ?, ?)"
            connection.executemany(delete, (piece[:2] for piece in held))
            connection.executemany("DELETE FROM search_pieces WHERE id = ?", ([piece.id] for piece in held))
        yield


def purging(store: Store) -> Iterator[None]:
    """Erase the words of the messages that were taken out, a little for each item taken."""
    return merging.steps(store, "search")


def clear(store: Store) -> None:
    with store.transaction() as connection:
        connection.execute("INSERT INTO search (search) VALUES ('delete-all')")
        connection.execute("DELETE FROM search_pieces")


def rebuild(store: Store) -> None:
    clear(store)
    catch_up(store)


def is_intact(store: Store) -> bool:
    """Return whether the index can be read and has lost no rows. FTS5's own check would be a write."""
    lost = f"""SELECT 1 FROM messages m WHERE id < ?
        AND NOT EXISTS (SELECT 1 FROM search WHERE rowid = m.id * {PIECES}) LIMIT 1"""
    try:
        store.all("SELECT rowid FROM search WHERE search MATCH 'zq*' LIMIT 1")
        return not store.one(lost, [frontier(store) // PIECES])
    except StoreError:
        return False


def document(store: Store, row: sqlite3.Row) -> str:
    """Return the text of a row of MESSAGES, or nothing if it is damaged, since that must not stop every search."""
    try:
        return lineage.read_message(store, row["dialect"], row["body"]).document
    except (StoreError, ValueError):
        return ""


def _pending(store: Store, start: int) -> Iterator[_Piece]:
    message = start // PIECES
    while rows := store.all(f"{MESSAGES} WHERE m.id >= ? ORDER BY m.id LIMIT 64", [message]):
        yield from (piece for row in rows for piece in _pieces(store, row) if piece.id >= start)
        message = rows[-1]["id"] + 1


def _pieces(store: Store, row: sqlite3.Row) -> Iterator[_Piece]:
    text, scope = document(store, row), [scope_word(row["owner"]), scope_word(row["project"])]
    for position, start in enumerate(range(0, len(text) or 1, _PIECE)):
        piece = text[start : start + _PIECE + _OVERLAP]
        words = " ".join([spaced(piece), *inner(piece), *scope])
        yield _Piece(row["id"] * PIECES + position, words, last=start + _PIECE >= len(text))


def _batches(pieces: Iterable[_Piece]) -> Iterator[list[_Piece]]:
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece.words) + _ROW_COST
        if size >= _PIECE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _checksums(store: Store, message: int) -> dict[int, int]:
    """The checksum of each of a message's indexed pieces, by the piece's id."""
    bounds = [message * PIECES, (message + 1) * PIECES - 1]
    return dict(map(tuple, store.all("SELECT id, checksum FROM search_pieces WHERE id BETWEEN ? AND ?", bounds)))


def _exists(store: Store, message: int) -> bool:
    return store.one("SELECT 1 FROM messages WHERE id = ?", [message]) is not None
