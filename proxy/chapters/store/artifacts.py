"""Oversized content and images, under their SHA-256."""

import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from chapters import codec
from chapters.conversation.identity import History, Revision
from chapters.store import blobs
from chapters.store.database import Store
from chapters.window.view import Artifact, artifact_path

_BATCH = 64


@dataclass(frozen=True)
class Stored:
    """An artifact that is in the store."""

    sha: str
    mime: str
    size: int

    @property
    def path(self) -> str:
        return artifact_path(self.sha)


def save(store: Store, history: History, artifacts: Iterable[Artifact]) -> None:
    """Store artifacts in batches, since a long history that is new has thousands and each sync waits for the disk."""
    waiting = iter(artifacts)
    while batch := [(artifact, artifact.data()) for artifact in islice(waiting, _BATCH)]:
        with store.transaction_for(history.conversation) as connection:
            missing = {one.path: data for one, data in batch if one.has_file and not (store.root / one.path).exists()}
            if missing:
                store.write_files(missing)  # a damaged one is left for `verify` to report
            for artifact, data in batch:
                blobs.put(store, data, artifact.sha)
                number = artifact.number
                is_text = isinstance(artifact.content, str)  # a later version has no media of its own
                key = history.keys[(history.settled_at(number, number) if is_text else number) - 1]
                row = [artifact.sha, key, codec.printable(artifact.mime), len(data), artifact.has_file, number]
                connection.execute("INSERT OR IGNORE INTO artifacts VALUES (?, ?, ?, ?, ?, ?)", row)


def find(store: Store, history: History, prefix: str) -> Stored | None:
    """The artifact whose hash begins with `prefix`, if this history cites it."""
    rows = store.all("SELECT * FROM artifacts WHERE sha BETWEEN ? AND ?", [prefix, f"{prefix}g"])
    for number, filed_at, stored in _cited(history, rows):
        if not (stored.mime == "text/plain" and _is_taken_back(history, number, filed_at)):
            return stored
    return None


def along(store: Store, history: History) -> list[tuple[int, Stored]]:
    """Return the artifacts that this history cites, in order, each after the number of its message."""
    cited = [(number, stored) for number, _, stored in _cited(history, store.all("SELECT * FROM artifacts"))]
    return sorted(cited, key=lambda pair: pair[0])


def _cited(history: History, rows: Iterable[sqlite3.Row]) -> Iterator[tuple[int, int, Stored]]:
    """Yield this history's artifacts, each after the numbers of the message that holds it and that it is filed at."""
    numbers = {key: number for number, key in enumerate(history.keys, 1)}
    for row in rows:
        if filed_at := numbers.get(row["key"]):
            yield row["message"] or filed_at, filed_at, Stored(row["sha"], row["mime"], row["size"])


def _is_taken_back(history: History, number: int, filed_at: int) -> bool:
    """Whether a text was stored from a message that has since been shortened or deleted, perhaps by a person."""
    version = history.versions.get(number)
    if version is None:
        return False
    is_older = filed_at < history.settled_at(number, number)
    return version.revision.withholds or (version.revision is Revision.SHORTENED and is_older)


def is_intact(store: Store, path: str, sha: str) -> bool:
    """Whether a chapter's or an artifact's file still holds what was written."""
    try:
        return codec.sha256((store.root / path).read_bytes()) == sha
    except OSError:
        return False
