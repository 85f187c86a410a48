"""Views on disk. A record holds only the entries that it adds to its parent, so each is stored once."""

import json
import sqlite3
import threading
from collections import OrderedDict
from dataclasses import asdict, replace
from typing import Any

from chapters import codec
from chapters.conversation.identity import History
from chapters.conversation.message import Media, Message, PromptHeader, ToolCall
from chapters.store import blobs, chapters
from chapters.store.database import Store
from chapters.window.view import Entry, Form, Gauge, View

_REMEMBERED = 128


def lane_of(model: str, has_tool: bool) -> str:
    """A view belongs to one model, and to whether the model is offered tools."""
    return codec.printable(f"{'tools' if has_tool else 'plain'}:{model}")


class Views:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._recent: OrderedDict[int, View] = OrderedDict()
        self._lock = threading.Lock()

    def latest(self, history: History, lane: str) -> View | None:
        """The view that was decided furthest along this history."""
        end, batch = len(history.keys), 4
        while end:
            keys = history.keys[max(0, end - batch) : end]
            row = self._store.one(
                f"SELECT * FROM views WHERE lane = ? AND key IN ({','.join('?' * len(keys))})"
                " ORDER BY length DESC, id DESC LIMIT 1",
                [lane, *keys],
            )
            if row:
                return self._read(row)
            end, batch = end - len(keys), min(batch * 8, 500)
        return None

    def last_sent(self, history: History) -> View | None:
        """The view of this history in whichever lane its conversation last used."""
        query = "SELECT lane FROM views WHERE conversation = ? AND lane != '' ORDER BY length DESC, id DESC LIMIT 1"
        row = self._store.one(query, [history.conversation])
        return self.latest(history, row["lane"]) if row else None

    def load(self, record: int) -> View:
        return self._read(self._row(record))

    def _read(self, row: sqlite3.Row) -> View:
        try:
            return self._assemble(row)
        except (ValueError, LookupError, TypeError) as error:
            raise self._store.damaged(f"view {row['id']} cannot be read") from error

    def _assemble(self, newest: sqlite3.Row) -> View:
        rows, row = [], newest
        while not (base := self._recent.get(row["id"])):
            rows.append(row)
            if row["parent"] is None:
                break
            row = self._row(row["parent"])
        if not base or rows:
            stored = (entry for row in reversed(rows) for entry in blobs.unpack(self._store, row["entries"]))
            entries = (*(base.entries if base else ()), *map(_read_entry, stored))
            archived = chapters.chain(self._store, newest["chapter"])
            header = self._header(newest["header"])
            base = self._remember(View(header, entries, newest["length"], archived, id=newest["id"]))
        return replace(base, gauge=Gauge(**json.loads(newest["gauge"])))

    def unsaved(self, view: View) -> tuple[Entry, ...]:
        """The entries that `view` adds to the record it grew from; all of them, after a continuation."""
        base = self._recent.get(view.id)
        extends = base is not None and view.entries[: len(base.entries)] == base.entries
        return view.entries[len(base.entries) :] if base and extends else view.entries

    def save(self, history: History, key: bytes, lane: str, view: View) -> View:
        """Record `view` as the one for the history that ends at `key`. What it cites must be stored already."""
        base, added = self._recent.get(view.id), self.unsaved(view)
        extends = len(added) < len(view.entries)
        if base and not added and view.header == base.header:
            with self._store.transaction() as connection:
                connection.execute("UPDATE views SET gauge = ? WHERE id = ?", [_write_gauge(view.gauge), view.id])
            return view
        packed = blobs.pack(codec.dumps(list(map(_write_entry, added))))
        chapter = view.chapters[-1].id if view.chapters else None
        row = [key, lane, view.id if extends else None, history.conversation, view.length, view.header.digest, chapter]
        with self._store.transaction_for(history.conversation) as connection:
            if not (base and base.header == view.header):
                blobs.put(self._store, view.header.packed, view.header.digest)
            cursor = connection.execute(
                "INSERT INTO views VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                [*row, _write_gauge(view.gauge), *packed.save(connection)],
            )
        kept = view.entries[: len(view.entries) - len(added)]
        entries = kept + tuple(replace(entry, artifacts=()) for entry in added)
        return self._remember(replace(view, entries=entries, id=cursor.lastrowid or 0), superseded=view.id)

    def discard(self, key: bytes, lane: str) -> None:
        """Make the views at `key` unreachable. Those that grew from them still need their entries."""
        with self._store.transaction() as connection:
            connection.execute("UPDATE views SET lane = '' WHERE key = ? AND lane = ?", [key, lane])

    def _row(self, record: int) -> sqlite3.Row:
        if not (rows := self._store.all("SELECT * FROM views WHERE id = ?", [record])):
            raise self._store.damaged(f"view {record} is missing")
        return rows[0]

    def _remember(self, view: View, superseded: int = 0) -> View:
        """A superseded view is the first to go, or busy conversations would push out one that is only slow."""
        with self._lock:
            self._recent[view.id] = view
            if superseded in self._recent:
                self._recent.move_to_end(superseded, last=False)
            if len(self._recent) > _REMEMBERED:
                self._recent.popitem(last=False)
        return view

    def _header(self, sha: str) -> PromptHeader:
        return PromptHeader.unpacked(blobs.get(self._store, sha))


def _write_gauge(gauge: Gauge) -> str:
    return json.dumps(vars(gauge))


def _write_entry(entry: Entry) -> list[Any]:
    shown = entry.shown and {name: value for name, value in asdict(entry.shown).items() if value and name != "wire"}
    return [entry.number, entry.form, shown, entry.note]


def _read_entry(stored: list[Any]) -> Entry:
    number, form, shown, note = stored
    if shown:
        calls = tuple(ToolCall(**call) for call in shown.pop("calls", ()))
        media = tuple(Media(**each) for each in shown.pop("media", ()))
        shown = Message(**shown, calls=calls, media=media)
    return Entry(number, Form(form), shown, note)
