"""Opening what was pulled from other machines, such as `bakurime@3fa9c1d2/c3`. Only chapters and artifacts travel."""

import re
import sqlite3

from chapters.recall import references
from chapters.recall.references import Target
from chapters.search import notes
from chapters.store.database import Store

ADDRESS = re.compile(r"((?:[a-z]{8})?@[0-9a-f]{8})(?:/(.*))?")


def find(store: Store, project: str, name: str, ref: str) -> Target | None:
    """Open a ref. A message opens the chapter that holds it; several chapters, or no ref at all, give a list."""
    prefix, span = references.artifact_prefix(ref), references.numbered(ref)
    if prefix:
        return artifact(store, project, prefix)
    rows = notes.pulled_labels(store, project, name)
    if span:
        rows = [row for row in rows if _overlaps(row, *span)]
    elif ref:
        rows = [row for row in rows if row["ref"] == ref]
    if ref and len(rows) == 1:
        text = notes.pulled_text(store, rows[0]["project"], name, rows[0]["ref"])
        return None if text is None else Target(f"{name}/{rows[0]['ref']}", file=text)
    lines = (
        f"{name}/{row['ref']} m{row['first']}-m{row['last']} · {notes.labels_in(row).marked('title')}" for row in rows
    )
    return Target(f"{name}/{ref}".rstrip("/"), file="\n".join(lines)) if rows else None


def artifact(store: Store, project: str, prefix: str) -> Target | None:
    row = notes.pulled_artifact(store, project, prefix)
    return Target(f"{row['name']}/{row['ref']}", file=row["text"]) if row else None


def _overlaps(row: sqlite3.Row, kind: str, first: int, last: int) -> bool:
    if kind == "m":
        return bool(row["first"] <= last and first <= row["last"])
    return row["ref"][1:].isdigit() and first <= int(row["ref"][1:]) <= last
