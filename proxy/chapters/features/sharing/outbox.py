"""What this machine has to publish, and what the repository has of it.

A source is a chapter with its artifacts, a rule, or the vocabulary. Its name changes whenever its files would.
"""

from collections.abc import Callable, Mapping
from functools import partial

from chapters import codec
from chapters.errors import StoreError
from chapters.features.sharing import layout
from chapters.features.sharing.link import Link
from chapters.redaction import redact
from chapters.search import notes
from chapters.store import blobs, chapters, members, portable, rules
from chapters.store.database import Store
from chapters.window.view import artifact_path

Files = dict[str, bytes]

_CHAPTERS = """SELECT h.id, e.time FROM conversations c CROSS JOIN chapters h ON h.conversation = c.id
    LEFT JOIN enrichments e ON e.chapter = h.id AND e.fields IS NOT NULL WHERE c.project = ? AND c.owner = ?"""


class Outbox:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._sources = _sources(link.store, link.project)
        query = "SELECT source, path, blob, present FROM published WHERE project = ?"
        self._rows = link.store.all(query, [link.project])

    def waiting(self) -> int:
        """Files to write or delete, as far as is known without asking the repository. Artifacts are not counted."""
        due, withdrawn = self.plan({path: blob for _, path, blob, present in self._rows if present})
        return len(due) + sum(not layout.ARTIFACT.fullmatch(path) for path in withdrawn)

    def has_withdrawn(self) -> bool:
        """Whether the repository may hold a file whose source is gone."""
        return bool(self.plan({path: blob for _, path, blob, _ in self._rows})[1])

    def paths(self) -> set[str]:
        """The files in this machine's folder that this store has written, and the chapters that it has to write."""
        held = self._link.store.all("SELECT path FROM chapters")
        return {layout.MARKER, *(row["path"] for row in [*self._rows, *held])}

    def plan(self, present: Mapping[str, str]) -> tuple[list[str], set[str]]:
        """The sources to publish and the paths to delete, given the id of each file in this machine's folder."""
        current = [row for row in self._rows if row["source"] in self._sources]
        incomplete = {source for source, path, blob, _ in current if blob and present.get(path) != blob}
        done = {row["source"] for row in current} - incomplete
        due = [source for source in self._sources if source not in done]
        # A source that has only changed keeps its files until it writes them again.
        stems = {source.partition(" ")[0] for source in self._sources}
        kept = {row["path"] for row in self._rows if row["source"].partition(" ")[0] in stems}
        return due, {row["path"] for row in self._rows if row["path"] in present} - kept

    def files(self, source: str, blob_id: Callable[[bytes], str]) -> Files:
        """Redacted, and recorded before they can leave, so that a later `forget` always knows of them."""
        token = self._link.token().rpartition(":")[2]
        made = self._sources[source]([token] if len(token) >= 8 else [])
        files = made if all(len(data) <= portable.LARGEST for data in made.values()) else {}
        ids = {path: blob_id(data) for path, data in files.items()} or {"": ""}  # what stays local is not tried again
        with self._link.store.transaction() as connection:
            connection.execute(
                "DELETE FROM published WHERE (project, source, present) = (?, ?, 0)", [self._link.project, source]
            )
            rows = ([self._link.project, source, path, blob] for path, blob in ids.items())
            connection.executemany("INSERT OR REPLACE INTO published VALUES (?, ?, ?, ?, 0)", rows)
        return files

    def seen(self, present: Mapping[str, str]) -> None:
        """Record what the repository now has."""
        changed = (
            [not was, self._link.project, source, path]
            for source, path, blob, was in self._rows
            if was != (present.get(path) == blob)
        )
        with self._link.store.transaction() as connection:
            connection.executemany(
                "UPDATE published SET present = ? WHERE (project, source, path) = (?, ?, ?)", changed
            )


def _sources(store: Store, project: str) -> dict[str, Callable[[list[str]], Files]]:
    sources: dict[str, Callable[[list[str]], Files]] = {}
    for owner in members.of(store, project):
        for chapter, enriched in store.all(_CHAPTERS, [project, owner]):
            sources[f"{chapter} {enriched or 0}"] = partial(_chapter, store, chapter)
    for rule in rules.in_force(store, project):
        if not rule.origin:
            sources[rule.sha] = partial(_rule, store, rule.sha)
    if merges := notes.merges(store, project):
        sources[f"vocabulary {codec.sha256(layout.vocabulary_file(merges))}"] = partial(_vocabulary, merges)
    return sources


def _chapter(store: Store, chapter_id: str, known: list[str]) -> Files:
    if not (row := store.one("SELECT labels, created FROM chapters WHERE id = ?", [chapter_id])):
        raise StoreError("A conversation was forgotten during the sync. Sync again.")
    chapter = chapters.from_labels(row["labels"])
    made = portable.of(store, chapter, known, portable.LARGEST // 2)  # markers can make a text longer
    artifacts = {artifact_path(sha): text.encode() for sha, text in made.artifacts.items()}
    return {**artifacts, chapter.path: layout.chapter_file(made, row["created"])}


def _rule(store: Store, sha: str, known: list[str]) -> Files:
    data = redact(blobs.get(store, sha).decode(), known).encode()
    return {rules.rule_path(codec.sha256(data)): data}


def _vocabulary(merges: Mapping[str, str], known: list[str]) -> Files:
    redacted = {redact(spelling, known): redact(topic, known) for spelling, topic in merges.items()}
    return {layout.VOCABULARY: layout.vocabulary_file(redacted)}
