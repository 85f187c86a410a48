"""Which chapters a model has labelled, and what it wrote. An empty `project` means all of them."""

import json
import time
from dataclasses import dataclass

from chapters.codec import Json
from chapters.store.database import Store

_CHAPTERS = """FROM chapters h CROSS JOIN conversations c ON c.id = h.conversation
    LEFT JOIN enrichments e ON e.chapter = h.id WHERE ? IN ('', project)"""


@dataclass(frozen=True)
class Status:
    """The state of the chapter or image at `ref`, such as `bakurime/c3`. `model` is None if none has tried it."""

    ref: str
    model: str | None
    failure: str | None


def statuses(store: Store, project: str) -> list[Status]:
    ref = "h.conversation || '/c' || json_extract(h.labels, '$.number')"
    return [Status(**row) for row in store.all(f"SELECT {ref} AS ref, model, failure {_CHAPTERS}", [project])]


def waiting(store: Store, project: str, retry: bool = False) -> list[str]:
    """Return the ids of the chapters that no model has tried, the newest first; with `retry`, those that failed too."""
    query = f"SELECT h.id {_CHAPTERS} AND (e.chapter IS NULL OR ? AND failure NOTNULL) ORDER BY h.created DESC"
    return [row[0] for row in store.all(query, [project, retry])]


def labelled_at(store: Store, project: str, owner: str) -> dict[str, float | None]:
    """Return the id of each of an owner's chapters in exactly this project, with the time that a model labelled it."""
    query = """SELECT h.id, e.time FROM conversations c CROSS JOIN chapters h ON h.conversation = c.id
        LEFT JOIN enrichments e ON e.chapter = h.id AND e.fields IS NOT NULL WHERE c.project = ? AND c.owner = ?"""
    return {row["id"]: row["time"] for row in store.all(query, [project, owner])}


def save(store: Store, chapter: str, model: str, fields: Json | None, failure: str | None) -> None:
    """Record a model's labels for a chapter, or why there are none. Nothing is kept for a forgotten chapter."""
    with store.transaction() as connection:
        connection.execute(
            "INSERT OR REPLACE INTO enrichments SELECT id, key, ?, ?, ?, ? FROM chapters WHERE id = ?",
            [model, time.time(), json.dumps(fields) if fields else None, failure, chapter],
        )
