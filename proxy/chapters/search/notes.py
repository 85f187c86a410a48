"""Searchable text other than messages: chapters' labels, images' descriptions, and files pulled from other machines.

All of it is derived. In a project, labels are noted in their redacted form, since other conversations read them.
"""

import json
import logging
import sqlite3
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, replace

import msgspec

from chapters.errors import ChaptersError
from chapters.search import merging, words
from chapters.store import chapters, labels, portable
from chapters.store.database import Store
from chapters.store.labels import Labels
from chapters.window.view import Chapter

log = logging.getLogger(__name__)

_QUICK = 1 << 18  # bytes of an artifact that can be redacted without holding up a stream
_LABELLED = "SELECT * FROM notes WHERE project = ? AND labels IS NOT NULL"
_UNNOTED = """SELECT h.*, c.owner, c.project FROM unnoted u CROSS JOIN chapters h ON h.id = u.chapter
    CROSS JOIN conversations c ON c.id = h.conversation LIMIT 1"""


@dataclass(frozen=True)
class Note:
    """The place of a note: its project, source and ref. The schema explains the fields."""

    project: str
    source: str
    ref: str
    time: float
    first: int = 0
    last: int = 0
    name: str | None = None
    owner: str | None = None
    key: bytes | None = None
    conversation: str | None = None

    @classmethod
    def of(cls, row: sqlite3.Row) -> "Note":
        return cls(**{name: row[name] for name in cls.__dataclass_fields__})


def add(store: Store, note: Note, content: str | Labels) -> None:
    text = content if isinstance(content, str) else content.card(merges(store, note.project))
    unspaced = (words.spaced(line) for line in text.split("\n") if not line.isascii())
    row = asdict(note) | {
        "labels": None if isinstance(content, str) else msgspec.json.encode(content).decode(),
        "words": " ".join([*unspaced, *words.inner(text), words.scope_word(note.project)]),
        "text": text,
    }
    with store.transaction() as connection:
        connection.execute(f"INSERT INTO notes ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)


def remove(store: Store, project: str, source: str) -> None:
    with store.transaction() as connection:
        connection.execute("DELETE FROM notes WHERE source = ? AND project = ?", [source, project])


def remove_pulled(store: Store, project: str) -> None:
    """Remove all of a project's notes that came from other machines."""
    with store.transaction() as connection:
        connection.execute("DELETE FROM notes WHERE name NOTNULL AND project = ?", [project])


def is_pulled(store: Store, project: str, name: str, ref: str) -> bool:
    """Return whether there is a note for this ref of another machine's conversation."""
    return store.one("SELECT 1 FROM notes WHERE (name, ref, project) = (?, ?, ?)", [name, ref, project]) is not None


def project_labels(store: Store, project: str) -> list[Labels]:
    """Return the labels of each of a project's chapters, pulled ones included."""
    return [labels_in(row) for row in store.all(_LABELLED, [project])]


def reindex_topics(store: Store, project: str, topics: set[str]) -> None:
    """Index again the labels that have any of these topics, after the vocabulary has changed."""
    with store.transaction() as connection:
        for row in store.all(_LABELLED, [project]):
            found = labels_in(row)
            if topics.intersection(found.topics):
                connection.execute("DELETE FROM notes WHERE id = ?", [row["id"]])
                add(store, Note.of(row), found)


def rebuild_index(store: Store) -> None:
    with store.transaction() as connection:
        connection.execute("INSERT INTO note_search (note_search) VALUES ('rebuild')")


def forget(store: Store, messages: Collection[int]) -> None:
    """Leave no word of the labels of the chapters that end at these messages."""
    delete = "DELETE FROM notes WHERE key IN (SELECT key FROM messages WHERE id IN (SELECT value FROM json_each(?)))"
    with store.transaction() as connection:
        connection.execute(delete, [json.dumps(list(messages))])
        purge(store)


def purge(store: Store) -> None:
    list(purging(store))


def purging(store: Store) -> Iterator[None]:
    """Erase the words of removed notes, which FTS5 has only marked, a little for each item taken."""
    return merging.steps(store, "note_search")


def pulled_labels(store: Store, project: str, name: str) -> list[sqlite3.Row]:
    """Return the notes with the labels of another machine's conversation, in the order of its chapters."""
    query = "SELECT * FROM notes WHERE name = ? AND ? IN ('', project) AND labels IS NOT NULL ORDER BY first"
    return store.all(query, [name, project])


def pulled_text(store: Store, project: str, name: str, ref: str) -> str | None:
    """Return the text of another machine's chapter."""
    query = "SELECT text FROM notes WHERE name = ? AND ? IN ('', project) AND ref = ? AND labels IS NULL"
    row = store.one(query, [name, project, ref])
    return str(row["text"]) if row else None


def pulled_artifact(store: Store, project: str, prefix: str) -> sqlite3.Row | None:
    """Return the note of another machine's artifact whose hash begins with `prefix`."""
    query = "SELECT * FROM notes WHERE name GLOB '@*' AND ref BETWEEN ?1 AND ?1 || 'g' AND ?2 IN ('', project) LIMIT 1"
    return next(iter(store.all(query, [prefix[:12], project])), None)


def labels_in(row: sqlite3.Row) -> Labels:
    return msgspec.json.decode(row["labels"], type=Labels)


def redacted_labels(store: Store, chapter: Chapter) -> Labels:
    """Return a chapter's labels as other conversations in its project may see them."""
    row = store.one("SELECT labels FROM notes WHERE source = ?", [chapter.id])
    return labels_in(row) if row else portable.of(store, chapter, largest=_QUICK).labels


def merges(store: Store, project: str) -> dict[str, str]:
    """The accepted vocabulary: the topic that each spelling is read as."""
    return dict(
        map(tuple, store.all("SELECT spelling, topic FROM merges WHERE (project, origin) = (?, '')", [project]))
    )


def outdate(store: Store, chapter: str | None = None) -> None:
    """Have one chapter's labels noted afresh, or else those of all."""
    which, values = ("WHERE id = ?", [chapter]) if chapter else ("", [])
    with store.transaction() as connection:
        connection.execute(f"DELETE FROM notes WHERE source IN (SELECT id FROM chapters {which})", values)
        connection.execute(f"INSERT OR IGNORE INTO unnoted SELECT id, key FROM chapters {which}", values)


def steps(store: Store) -> Iterator[int]:
    """Note the labels of one new chapter for each item taken."""
    for row in iter(lambda: store.one(_UNNOTED), None):
        try:
            found = _note_for(store, row)
        except ChaptersError as error:  # one damaged chapter must not hold up the others
            log.warning("The labels of %s are left out of the search index. %s", row["path"], error)
            found = None
        with store.transaction() as connection:
            was_waiting = connection.execute("DELETE FROM unnoted WHERE chapter = ?", [row["id"]]).rowcount
            if was_waiting and found:
                add(store, *found)
        yield 1


def _note_for(store: Store, row: sqlite3.Row) -> tuple[Note, Labels]:
    chapter = chapters.from_labels(row["labels"])
    if chapter.id != row["id"]:
        raise store.damaged("a chapter has another's labels")
    note = Note(row["project"], row["id"], f"c{chapter.number}", row["created"], chapter.first, chapter.last)
    found = redacted_labels(store, chapter) if note.project else labels.of(store, chapter)
    return replace(note, owner=row["owner"], key=row["key"], conversation=row["conversation"]), found
