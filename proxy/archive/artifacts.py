"""Oversized content, in files named by its SHA-256."""

from collections.abc import Iterable
from dataclasses import dataclass

from proxy import codec
from proxy.archive import blobs
from proxy.archive.store import Store
from proxy.conversation.identity import History
from proxy.window.view import Artifact, artifact_path


@dataclass(frozen=True)
class Stored:
    sha: str
    mime: str
    size: int

    @property
    def path(self) -> str:
        return artifact_path(self.sha)


def save(store: Store, history: History, artifacts: Iterable[Artifact]) -> None:
    for artifact in artifacts:
        data = artifact.data()
        row = [artifact.sha, history.keys[artifact.number - 1], codec.printable(artifact.mime), len(data)]
        with store.transaction_for(history.conversation) as connection:
            if not (store.root / artifact.path).exists():  # a damaged one is left for `verify` to report
                store.write_file(artifact.path, data)
            blobs.put(store, data, artifact.sha)
            connection.execute("INSERT OR IGNORE INTO artifacts VALUES (?, ?, ?, ?)", row)


def find(store: Store, history: History, prefix: str) -> Stored | None:
    """The artifact whose hash begins with `prefix`, if this history cites it."""
    keys = set(history.keys)
    rows = store.all("SELECT * FROM artifacts WHERE sha BETWEEN ? AND ?", [prefix, f"{prefix}g"])
    return next((Stored(row["sha"], row["mime"], row["size"]) for row in rows if row["key"] in keys), None)


def is_intact(store: Store, path: str, sha: str) -> bool:
    """Whether a chapter's or an artifact's file still holds what was written."""
    try:
        return codec.sha256((store.root / path).read_bytes()) == sha
    except OSError:
        return False
