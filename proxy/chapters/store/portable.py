"""A chapter as it may leave its conversation: redacted, with nothing in it that was derived from a secret."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from chapters import codec
from chapters.conversation.message import artifact_id
from chapters.redaction import Redactor
from chapters.store import blobs, chapters, frontmatter, labels, markdown, redactors
from chapters.store.database import Store
from chapters.store.labels import Labels
from chapters.window.view import Chapter, artifact_path

LARGEST = 8 << 20  # bytes in a file that is shared
CITATION = re.compile(rf"^\[Artifact \w{{12}}, ([^\]\n]*)\]{markdown.TARGET}$", re.M)

_CITATION_OR_HASH = re.compile(rf"{CITATION.pattern}|\b[0-9a-f]{{12}}(?:[0-9a-f]{{52}})?\b", re.M)
_QUOTED_FRONTMATTER = re.compile(r"(?<=sha256: )[0-9a-f]{64}(?=\n.{0,12}---)")
_WORD = re.compile(r"\w+")
_LOCAL = "[local]"


@dataclass(frozen=True)
class Portable:
    """A redacted chapter. `artifacts` are the texts that `body` cites, by their new hashes."""

    labels: Labels
    body: str
    artifacts: dict[str, str]


def of(store: Store, chapter: Chapter, redactor: Redactor | None = None, largest: int = LARGEST) -> Portable:
    """Return a chapter redacted, without its artifacts that are binary or have over `largest` bytes.

    A secret found in any part goes from every part, as do those in the rest of its conversation. A `redactor` that is
    given must know those already.
    """
    body = codec.decode(frontmatter.split(blobs.get(store, chapters.file_sha(store, chapter)))[1])
    originals = {sha: _shareable(store, sha, largest) for _, sha in CITATION.findall(body)}
    redactor = redactor or redactors.of(store, chapters.filed_under(store, chapter))
    redactor.learn([body, *originals.values()])
    artifacts: dict[str, str] = {}
    changes: list[tuple[str, str]] = []

    def clean(text: str, rehash: Callable[[re.Match[str]], str]) -> str:
        cleaned = _CITATION_OR_HASH.sub(rehash, _QUOTED_FRONTMATTER.sub(_LOCAL, redactor.text(text)))
        if cleaned != text:
            changes.append((text, cleaned))
        return codec.printable(cleaned)

    def unhashed(found: re.Match[str]) -> str:
        """Hide the hash of an original, which would confirm a guess at the secret in it."""
        sha = found[2] or found[0]
        stored = store.one("SELECT 1 FROM blobs WHERE sha BETWEEN ?1 AND ?1 || 'g'", [sha])
        return _LOCAL if stored or found[2] else found[0]

    def cited(found: re.Match[str]) -> str:
        if not found[2]:
            return unhashed(found)
        original = originals.get(found[2])
        if original is None:
            return f"[Artifact, {found[1]}: not shared]"
        text = clean(original, unhashed)
        sha = codec.sha256(text.encode())
        artifacts[sha] = text
        return f"[Artifact {artifact_id(sha)}, {found[1]}](../../{artifact_path(sha)})"

    text = clean(body, cited)
    return Portable(_without_traces(labels.of(store, chapter), changes, redactor), text, artifacts)


def _shareable(store: Store, sha: str, largest: int) -> str | None:
    """Return an artifact's text, unless it is binary or too large."""
    query = "SELECT 1 FROM artifacts WHERE sha = ? AND mime = 'text/plain' AND size <= ?"
    if not store.one(query, [sha, largest]):
        return None
    data = blobs.get(store, sha)
    return None if _is_binary(data) else data.decode(errors="replace")


def _without_traces(found: Labels, changes: list[tuple[str, str]], redactor: Redactor) -> Labels:
    """Remove from labels the words that redaction took from the text. No pattern knows a secret once it is cut."""
    kept = _words(after for _, after in changes)
    removed = "\n".join(_words(before for before, _ in changes) - kept)

    def checked(word: re.Match[str]) -> str:
        return "…" if word[0].lower() not in kept and word[0].lower() in removed else word[0]

    def clean(label: str) -> str:
        label = _WORD.sub(checked, redactor.text(label))
        return label if _WORD.search(label) else ""

    return found.edited(clean)


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text.lower())}


def _is_binary(data: bytes) -> bool:
    return b"\0" in data[:8000]  # as git decides it
