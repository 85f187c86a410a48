"""Views on disk. A record holds only how it differs from its parent, so each entry is stored once."""

import json
import sqlite3
import threading
from dataclasses import replace
from itertools import islice

from cachetools import LRUCache

from chapters import codec
from chapters.conversation.identity import History
from chapters.conversation.message import PromptHeader
from chapters.prefix import shared_length
from chapters.store import blobs, chapters, records
from chapters.store.database import Store
from chapters.window import staleness
from chapters.window.view import Entry, View

_CURRENT, _SUPERSEDED = 128, 64  # views kept in memory


def variant_of(model: str, has_tool: bool) -> str:
    """Return the name of a variant. A history has one view for each model, with tools offered and without."""
    return codec.printable(f"{'tools' if has_tool else 'plain'}:{model}")


def _is_opening(view: View, history: History) -> bool:
    """Whether a view is of a conversation's first request."""
    messages = islice(history.messages, view.length)
    return 0 < view.length <= len(history.keys) and not any(message.from_model for message in messages)


class _RecentViews:
    """A cache of views by id. Superseded ones are kept apart, or busy conversations would push out a slow one's."""

    def __init__(self) -> None:
        self._current: LRUCache[int, View] = LRUCache(_CURRENT)
        self._superseded: LRUCache[int, View] = LRUCache(_SUPERSEDED)
        self._lock = threading.Lock()

    def get(self, record: int) -> View | None:
        with self._lock:
            return self._current.get(record) or self._superseded.get(record)

    def add(self, view: View, superseded: int = 0) -> None:
        with self._lock:
            if superseded in self._current:
                self._superseded[superseded] = self._current.pop(superseded)
            self._current[view.id] = view


class Views:
    """Reads and writes a store's views."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent = _RecentViews()

    def latest(self, history: History, variant: str) -> View | None:
        """The view that was decided furthest along this history."""
        end, batch = len(history.keys), 4
        while end:
            keys = history.keys[max(0, end - batch) : end]
            row = self._store.one(
                f"SELECT * FROM views WHERE variant = ? AND key IN ({','.join('?' * len(keys))})"
                " ORDER BY length DESC, id DESC LIMIT 1",
                [variant, *keys],
            )
            if row:
                return self._read(row)
            end, batch = end - len(keys), min(batch * 8, 500)
        return None

    def last_sent(self, history: History) -> View | None:
        """The view of this history in whichever variant its conversation last used."""
        query = """SELECT variant FROM views WHERE conversation = ? AND variant != ''
            ORDER BY length DESC, id DESC LIMIT 1"""
        row = self._store.one(query, [history.conversation])
        return self.latest(history, row["variant"]) if row else None

    def load(self, record: int) -> View:
        return self._read(self._row(record))

    def _read(self, row: sqlite3.Row) -> View:
        try:
            return self._assemble(row)
        except records.UNREADABLE as error:
            raise self._store.damaged(f"view {row['id']} cannot be read") from error

    def _assemble(self, newest: sqlite3.Row) -> View:
        view = self._recent.get(newest["id"])
        if view is None:
            view = replace(
                self._grown(newest),
                header=self._header(newest["header"]),
                length=newest["length"],
                chapters=chapters.chain(self._store, newest["chapter"]),
                id=newest["id"],
            )
            self._recent.add(view)
        return replace(view, gauge=records.read_gauge(newest["gauge"]))

    def _grown(self, newest: sqlite3.Row) -> View:
        """Return a record's entries and stamps. Its ancestors are read as far back as one that is cached."""
        rows, base = [newest], None
        while base is None and rows[-1]["parent"] is not None:
            base = self._recent.get(rows[-1]["parent"])
            if base is None:
                rows.append(self._row(rows[-1]["parent"]))
        entries, stamps = (list(base.entries), dict(base.stamps)) if base else ([], {})
        for row in reversed(rows):
            kept = len(entries) if row["kept"] is None else row["kept"]
            entries[kept:] = records.read_entries(blobs.unpack(self._store, row["entries"]))
            stamps |= {int(number): stamp for number, stamp in json.loads(row["stamps"]).items()}
        return View(PromptHeader(), tuple(entries), stamps={number: one for number, one in stamps.items() if one})

    def unsaved(self, view: View) -> tuple[Entry, ...]:
        """The entries that `view` has beyond those of the record it grew from; all of them, after a continuation."""
        base = self._recent.get(view.id)
        if base is None:
            return view.entries
        if view.entries[: len(base.entries)] == base.entries:
            return view.entries[len(base.entries) :]
        return view.entries[shared_length(view.entries, base.entries) :]

    def save(self, history: History, key: bytes, variant: str, view: View) -> View:
        """Record `view` as the one for the history that ends at `key`. What it cites must be stored already."""
        view = replace(view, stamps=staleness.stamps_for(view, history))
        base, added = self._recent.get(view.id), self.unsaved(view)
        kept = view.entries[: len(view.entries) - len(added)]
        if (
            base
            and not added
            and (view.header, len(kept), view.stamps) == (base.header, len(base.entries), base.stamps)
        ):
            with self._store.transaction() as connection:
                connection.execute(
                    "UPDATE views SET gauge = ? WHERE id = ?", [records.write_gauge(view.gauge), view.id]
                )
            return view
        packed = blobs.pack(codec.dumps(records.write_entries(added)))
        chapter = view.chapters[-1].id if view.chapters else None
        row = [key, variant, view.id if kept else None, history.conversation, view.length, view.header.digest, chapter]
        inherited = base.stamps if base and kept else {}
        stamps = {number: view.stamps.get(number, "") for number, _ in inherited.items() ^ view.stamps.items()}
        with self._store.transaction_for(history.conversation) as connection:
            if not (base and base.header == view.header):
                blobs.put(self._store, view.header.packed, view.header.digest)
            if base and _is_opening(base, history) and not _is_opening(view, history):
                self._take_header(connection, history.keys[base.length - 1], view.header)
            cursor = connection.execute(
                "INSERT INTO views VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [*row, records.write_gauge(view.gauge), *packed.save(connection), len(kept), json.dumps(stamps)],
            )
        entries = kept + tuple(replace(entry, artifacts=()) for entry in added)
        saved = replace(view, entries=entries, id=cursor.lastrowid or 0)
        self._recent.add(saved, superseded=view.id)
        return saved

    def _take_header(self, connection: sqlite3.Connection, opening: bytes, header: PromptHeader) -> None:
        """Take a header off the views of an opening, which other conversations may share and would inherit."""
        empty = PromptHeader()
        blobs.put(self._store, empty.packed, empty.digest)
        update = "UPDATE views SET header = ? WHERE key = ? AND header = ?"
        connection.execute(update, [empty.digest, opening, header.digest])

    def discard(self, key: bytes, variant: str) -> None:
        """Make the views at `key` unreachable. Those that grew from them still need their entries."""
        with self._store.transaction() as connection:
            connection.execute("UPDATE views SET variant = '' WHERE key = ? AND variant = ?", [key, variant])

    def _row(self, record: int) -> sqlite3.Row:
        rows = self._store.all("SELECT * FROM views WHERE id = ?", [record])
        if not rows:
            raise self._store.damaged(f"view {record} is missing")
        return rows[0]

    def _header(self, sha: str) -> PromptHeader:
        return PromptHeader.unpacked(blobs.get(self._store, sha))
