"""Chapters on disk. Each names the one before it, so a branch has the chapters of the path it grew from."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from chapters import codec
from chapters.conversation.identity import History
from chapters.errors import StoreError
from chapters.store import artifacts, blobs, markdown, records
from chapters.store.database import Store
from chapters.window.view import Chapter

_BATCH = 500


@dataclass(frozen=True)
class StoredChapter:
    """A chapter with the conversation that it is filed under now, and the path and hash of its file."""

    chapter: Chapter
    conversation: str
    path: str
    sha: str
    created: float


def save(store: Store, history: History, chapters: Sequence[Chapter]) -> None:
    """Write those of the chain that are new: artifacts, then the file, then the row that cites both."""
    written = len(chapters)
    while written and not is_saved(store, chapters[written - 1]):
        written -= 1
    for index, chapter in enumerate(chapters[written:], written):
        previous = chapters[index - 1] if index else None
        body, cited = markdown.chapter_body(history.messages, chapter)
        artifacts.save(store, history, cited)
        with store.transaction_for(history.conversation) as connection:  # held, so no rival can replace the file
            if is_saved(store, chapter):
                continue
            data = markdown.with_frontmatter(_frontmatter(store, chapter, previous), body)
            store.write_file(chapter.path, data)
            sha = codec.sha256(data)
            blobs.put(store, data, sha)
            place = [
                chapter.id,
                previous and previous.id,
                _key(store, history, chapter, previous),
                chapter.conversation,
            ]
            row = [*place, chapter.path, sha, records.write_chapter(chapter), time.time()]
            connection.execute("INSERT INTO chapters VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def chain(store: Store, newest: str | None) -> tuple[Chapter, ...]:
    rows = store.all(
        """WITH RECURSIVE chain AS (
            SELECT previous, labels FROM chapters WHERE id = ?
            UNION ALL SELECT c.previous, c.labels FROM chapters c JOIN chain ON c.id = chain.previous
        ) SELECT labels FROM chain""",
        [newest],
    )
    return tuple(from_labels(row["labels"]) for row in reversed(rows))


def along(store: Store, history: History, known: Sequence[Chapter] = ()) -> tuple[Chapter, ...]:
    """The chain that covers the most of this history, among those that extend the `known` chapters."""
    keys = history.keys[known[-1].last if known else 0 :]
    found = []
    for offset in range(0, len(keys), _BATCH):
        batch = keys[offset : offset + _BATCH]
        rows = store.all(f"SELECT * FROM chapters WHERE key IN ({','.join('?' * len(batch))})", batch)
        found += [(from_labels(row["labels"]), row["previous"]) for row in rows]
    start = known[-1].id if known else None
    reached, newest = {start}, start
    for chapter, previous in sorted(found, key=lambda pair: pair[0].last):
        if previous in reached:
            newest = chapter.id
            reached.add(newest)
    return tuple(known) if newest == start else chain(store, newest)


def find(store: Store, chapter_id: str) -> StoredChapter | None:
    row = store.one("SELECT * FROM chapters WHERE id = ?", [chapter_id])
    if row is None:
        return None
    return StoredChapter(from_labels(row["labels"]), row["conversation"], row["path"], row["sha"], row["created"])


def paths(store: Store) -> list[str]:
    """Return the path of every chapter's file."""
    return [row[0] for row in store.all("SELECT path FROM chapters")]


def revision(store: Store) -> tuple[int, int]:
    """Return a value that changes when a chapter is added or removed."""
    count, newest = store.one("SELECT count(*), coalesce(max(rowid), 0) FROM chapters")
    return count, newest


def is_saved(store: Store, chapter: Chapter) -> bool:
    return store.one("SELECT 1 FROM chapters WHERE id = ?", [chapter.id]) is not None


def file_sha(store: Store, chapter: Chapter) -> str:
    return _column(store, chapter, "sha")


def filed_under(store: Store, chapter: Chapter) -> str:
    """Return the id of the conversation that has the chapter now, which may have inherited it."""
    return _column(store, chapter, "conversation")


def _column(store: Store, chapter: Chapter, name: str) -> str:
    row = store.one(f"SELECT {name} FROM chapters WHERE id = ?", [chapter.id])
    if row is None:
        raise store.damaged(f"the row of {chapter.path} is missing")
    return str(row[0])


def from_labels(labels: str) -> Chapter:
    """Read the `labels` column of a chapter's row."""
    try:
        return records.read_chapter(labels)
    except records.UNREADABLE as error:
        raise StoreError("The store is damaged: a chapter's labels cannot be read. See `chapters verify`.") from error


def _key(store: Store, history: History, chapter: Chapter, previous: Chapter | None) -> bytes:
    """Return the key to file a chapter under. A branch that has it must have the chapter before it too."""
    query = "SELECT number FROM chapters c JOIN messages USING (key) WHERE c.id = ?"
    before = store.one(query, [previous and previous.id])
    number = max(history.settled_at(chapter.first, chapter.last), before["number"] if before else 0)
    return history.keys[min(number, len(history.keys)) - 1]


def _frontmatter(store: Store, chapter: Chapter, previous: Chapter | None) -> codec.Json:
    conversation = store.one("SELECT root, parent FROM conversations WHERE id = ?", [chapter.conversation])
    return {
        "chapter": f"c{chapter.number}",
        "title": codec.printable(chapter.title),
        **({"summary": chapter.summary} if chapter.summary else {}),
        "topics": [codec.printable(topic) for topic in chapter.topics],
        "range": f"m{chapter.first}-m{chapter.last}",
        "conversation": chapter.conversation,
        "root": conversation["root"],
        "parent": conversation["parent"],
        "previous": previous and previous.path,
        "tokens": chapter.tokens,
    }
