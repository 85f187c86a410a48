"""Opening what was pulled from other machines, such as `bakurime@3fa9c1d2/c3`. Only chapters and artifacts travel."""

import re
import sqlite3

from chapters.recall import references
from chapters.recall.references import Target
from chapters.search import notes
from chapters.store.database import Store

ADDRESS = re.compile(r"((?:[a-z]{8})?@[0-9a-f]{8})(?:/(.*))?")

_NAMED = "SELECT * FROM notes WHERE name = ?1 AND ?2 IN ('', project)"


def find(store: Store, project: str, name: str, ref: str) -> Target | None:
    """A message opens the chapter that holds it. Several chapters, or no ref at all, give a list."""
    if prefix := references.artifact_prefix(ref):
        return artifact(store, project, prefix)
    cards = store.all(f"{_NAMED} AND labels IS NOT NULL ORDER BY first", [name, project])
    if span := references.numbered(ref):
        kind, first, last = span
        cards = [row for row in cards if _overlaps(row, kind, first, last)]
    elif ref:
        cards = [row for row in cards if row["ref"] == ref]
    if ref and len(cards) == 1:
        row = store.one(f"{_NAMED} AND ref = ?3 AND labels IS NULL", [name, cards[0]["project"], cards[0]["ref"]])
        return Target(f"{name}/{cards[0]['ref']}", file=row["text"]) if row else None
    lines = (
        f"{name}/{row['ref']} m{row['first']}-m{row['last']} · {notes.labels_in(row).marked('title')}" for row in cards
    )
    return Target(f"{name}/{ref}".rstrip("/"), file="\n".join(lines)) if cards else None


def artifact(store: Store, project: str, prefix: str) -> Target | None:
    query = "SELECT * FROM notes WHERE name GLOB '@*' AND ref BETWEEN ?1 AND ?1 || 'g' AND ?2 IN ('', project)"
    row = store.one(f"{query} LIMIT 1", [prefix[:12], project])
    return Target(f"{row['name']}/{row['ref']}", file=row["text"]) if row else None


def _overlaps(row: sqlite3.Row, kind: str, first: int, last: int) -> bool:
    if kind == "m":
        return bool(row["first"] <= last and first <= row["last"])
    return row["ref"][1:].isdigit() and first <= int(row["ref"][1:]) <= last
