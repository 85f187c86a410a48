"""What this machine has to publish, and what the repository has of it.

A source is a chapter with its artifacts, a rule, or the vocabulary. Its name changes whenever its files would.
"""

from collections.abc import Callable, Mapping
from functools import partial

from chapters import codec
from chapters.errors import StoreError
from chapters.features.sharing import layout, tables
from chapters.features.sharing.link import Link
from chapters.redaction import Redactor
from chapters.search import notes
from chapters.store import blobs, chapters, enrichments, lineage, members, portable, rules
from chapters.store.database import Store
from chapters.window.view import artifact_path

Files = dict[str, bytes]


class Outbox:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._sources = _sources(link.store, link.project, _Redactors(link))
        self._published = tables.published(link.store, link.project)

    def waiting(self) -> int:
        """Count the files to write or delete, bar artifacts, as far as is known without asking the repository."""
        due, withdrawn = self.plan({file.path: file.blob for file in self._published if file.present})
        return len(due) + sum(not layout.ARTIFACT.fullmatch(path) for path in withdrawn)

    def has_withdrawn(self) -> bool:
        """Whether the repository may hold a file whose source is gone."""
        _, withdrawn = self.plan({file.path: file.blob for file in self._published})
        return bool(withdrawn)

    def paths(self) -> set[str]:
        """The files in this machine's folder that this store has written, and the chapters that it has to write."""
        return {layout.MARKER, *(file.path for file in self._published), *chapters.paths(self._link.store)}

    def plan(self, present: Mapping[str, str]) -> tuple[list[str], set[str]]:
        """The sources to publish and the paths to delete, given the id of each file in this machine's folder."""
        current = [file for file in self._published if file.source in self._sources]
        incomplete = {file.source for file in current if file.blob and present.get(file.path) != file.blob}
        done = {file.source for file in current} - incomplete
        due = [source for source in self._sources if source not in done]
        # A source that has only changed keeps its files until it writes them again.
        stems = {source.partition(" ")[0] for source in self._sources}
        kept = {file.path for file in self._published if file.source.partition(" ")[0] in stems}
        return due, {file.path for file in self._published if file.path in present} - kept

    def files(self, source: str, blob_id: Callable[[bytes], str]) -> Files:
        """Return a source's files, redacted. They are recorded first, so that a later `forget` knows of them."""
        made = self._sources[source]()
        files = made if all(len(data) <= portable.LARGEST for data in made.values()) else {}
        ids = {path: blob_id(data) for path, data in files.items()} or {"": ""}  # what stays local is not tried again
        tables.save_published(self._link.store, self._link.project, source, ids)
        return files

    def seen(self, present: Mapping[str, str]) -> None:
        """Record what the repository now has."""
        now = (file._replace(present=present.get(file.path) == file.blob) for file in self._published)
        tables.set_presence(self._link.store, self._link.project, set(now) - set(self._published))


class _Redactors:
    """Makes the redactors for publishing. All of them know the repository's own token."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._of_conversation: dict[str, Redactor] = {}

    def fresh(self) -> Redactor:
        token = self._link.token().rpartition(":")[2]
        return Redactor([token] if len(token) >= 8 else [], all_vendors=True)

    def of(self, conversation: str) -> Redactor:
        """Return one that has read the whole conversation, since any message may show a value to be a secret."""
        if conversation not in self._of_conversation:
            history = lineage.load(self._link.store, conversation)
            redactor = self.fresh()
            redactor.learn([message.document for message in history.messages])
            self._of_conversation[conversation] = redactor
        return self._of_conversation[conversation]


def _sources(store: Store, project: str, redactors: _Redactors) -> dict[str, Callable[[], Files]]:
    sources: dict[str, Callable[[], Files]] = {}
    for owner in members.of(store, project):
        for chapter, enriched in enrichments.labelled_at(store, project, owner).items():
            sources[f"{chapter} {enriched or 0}"] = partial(_chapter, store, chapter, redactors)
    for rule in rules.in_force(store, project):
        if not rule.origin:
            sources[rule.sha] = partial(_rule, store, rule.sha, redactors)
    merges = notes.merges(store, project)
    if merges:
        sources[f"vocabulary {codec.sha256(layout.vocabulary_file(merges))}"] = partial(_vocabulary, merges, redactors)
    return sources


def _chapter(store: Store, chapter_id: str, redactors: _Redactors) -> Files:
    stored = chapters.find(store, chapter_id)
    if stored is None:
        raise StoreError("A conversation was forgotten during the sync. Sync again.")
    redactor = redactors.of(stored.conversation)
    made = portable.of(store, stored.chapter, redactor, portable.LARGEST // 2)  # markers can make a text longer
    artifacts = {artifact_path(sha): text.encode() for sha, text in made.artifacts.items()}
    return {**artifacts, stored.chapter.path: layout.chapter_file(made, stored.created)}


def _rule(store: Store, sha: str, redactors: _Redactors) -> Files:
    data = redactors.fresh().text(blobs.get(store, sha).decode()).encode()
    return {rules.rule_path(codec.sha256(data)): data}


def _vocabulary(merges: Mapping[str, str], redactors: _Redactors) -> Files:
    redactor = redactors.fresh()
    redacted = {redactor.text(spelling): redactor.text(topic) for spelling, topic in merges.items()}
    return {layout.VOCABULARY: layout.vocabulary_file(redacted)}
