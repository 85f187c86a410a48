"""What a reference such as `c3`, `m41-m57` or an artifact's id leads to, within one conversation's own past."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from chapters import codec
from chapters.conversation.identity import History
from chapters.errors import ChaptersError
from chapters.recall import ranges
from chapters.redaction import Redactor
from chapters.search import notes
from chapters.store import artifacts, blobs, chapters, descriptions, labels, lineage
from chapters.store.database import Store
from chapters.store.labels import Labels
from chapters.window import captions
from chapters.window.view import Chapter

_ARTIFACT = re.compile(r"(?:artifact[ :]*|sha256:|.*artifacts/\w\w/)?([0-9a-f]{8,64})")


@dataclass(frozen=True)
class Past:
    """All that a conversation may look back on. When another one looks, its refs have a `prefix` that names it."""

    store: Store
    history: History
    chapters: Sequence[Chapter] = ()
    prefix: str = ""
    redactor: Redactor | None = None

    @cached_property
    def image_captions(self) -> captions.Captions:
        return descriptions.captions_along(self.store, self.history)

    def document(self, number: int) -> str:
        message = self.history.messages[number - 1]
        text = captions.document(message, self.image_captions) if message.media else message.document
        return self.shown(text)

    def shown(self, text: str) -> str:
        """Return a text as whoever is looking may see it."""
        return self.redactor.text(text) if self.redactor else text

    def labels(self, chapter: Chapter) -> Labels:
        if self.redactor:  # they were noted before any later message gave a secret away
            return notes.redacted_labels(self.store, chapter).edited(self.redactor.text)
        return labels.of(self.store, chapter)


@dataclass(frozen=True)
class Span:
    """Part of a text: lines `first` to `last` of `total`, from `column` characters into the first."""

    text: str
    first: int
    last: int
    column: int
    total: int


@dataclass(frozen=True)
class Target:
    """Messages `first` to `last`, or an artifact. `file` is a chapter's or an artifact's text.

    An artifact that is not text is `binary`, and its `file` only describes it. The text's lines are numbered from
    `first_line`, which is not 1 for part of a file.
    """

    ref: str
    first: int = 0
    last: int = 0
    chapters: Sequence[Chapter] = ()
    file: str | None = None
    warning: str = ""
    binary: artifacts.Stored | None = None
    first_line: int = 1

    def text(self, past: Past) -> str:
        if self.file is not None:
            return self.file
        if self.first == self.last:
            return past.document(self.first)
        messages = enumerate(past.history.messages[self.first - 1 : self.last], self.first)
        return "\n".join(f"[{past.prefix}m{n} {message.role}]\n{past.document(n)}" for n, message in messages)

    def span(self, past: Past, wanted: str) -> Span:
        """Return the lines `120-180`, or `120:4000-180` to begin 4,000 characters into line 120."""
        lines = self.text(past).split("\n")
        asked, before = ranges.parse_lines(wanted), self.first_line - 1
        total = before + len(lines)
        last = total if asked is None or asked.last is None else min(total, asked.last)
        first = max(asked.first, self.first_line) if asked else 0
        if asked is None or first > last:
            raise ChaptersError(
                f'{self.ref} has lines {self.first_line}-{total}. Give a range within them, such as "{before + 1}-'
                f'{before + 50}".'
            )
        chosen = lines[first - 1 - before : last - before]
        return Span("\n".join([chosen[0][asked.column :], *chosen[1:]]), first, last, asked.column, total)


def load_past(store: Store, conversation: str) -> Past:
    """Return what recall would see in the conversation with this exact id."""
    history = lineage.load(store, conversation)
    return Past(store, history, chapters.along(store, history))


def numbered(ref: str) -> ranges.RefRange | None:
    """Return the messages or chapters that a ref names, if it names any."""
    return ranges.parse_ref(bare(ref))


def artifact_prefix(ref: str) -> str | None:
    found = _ARTIFACT.fullmatch(bare(ref))
    return found[1] if found else None


def resolve(past: Past, ref: str) -> Target:
    span, prefix = numbered(ref), artifact_prefix(ref)
    target = None
    if span:
        target = _range(past, span)
    elif prefix:
        target = _artifact(past, prefix) or _media(past, prefix)
    if target:
        return target
    written = f"a chapter (c1 to c{len(past.chapters)}), " if past.chapters else ""
    raise ChaptersError(
        f"There is no {ref[:80]!r} in {past.prefix[:-1] or 'this conversation'}. A ref is {written}a message (m1 to "
        f"m{len(past.history.messages)}), a range such as m1-m2, or an artifact's id.",
        404,
    )


def bare(ref: str) -> str:
    return ref.strip().strip("[]()`\"'").lower()


def _range(past: Past, span: ranges.RefRange) -> Target | None:
    kind, first = span.kind, span.first
    last = min(span.last, len(past.history.messages if kind == "m" else past.chapters))
    if not 1 <= first <= last:
        return None
    name = f"{past.prefix}{kind}{first}" + (f"-{kind}{last}" if last > first else "")
    return Target(name, first, last) if kind == "m" else _chapters(past, name, past.chapters[first - 1 : last])


def _artifact(past: Past, sha: str) -> Target | None:
    stored = artifacts.find(past.store, past.history, sha)
    if stored is None:
        return None
    if stored.mime != "text/plain":
        about = f"{stored.mime}, {stored.size:,} bytes: not text."
        about = f"{about} {past.image_captions.get(stored.sha, '')}".rstrip()
        return Target(past.prefix + sha, file=past.shown(about), binary=stored)
    text, warning = _file(past.store, stored.path, stored.sha)
    return Target(past.prefix + sha, file=past.shown(text), warning=warning)


def _media(past: Past, sha: str) -> Target | None:
    """Find an image that is still in view. Its hash is cited from the start, before it becomes an artifact."""
    for number, message in enumerate(past.history.messages, 1):
        for media in message.media:
            if media.sha.startswith(sha):
                return Target(past.prefix + sha, file=f"{media.mime}: not text. It is in {past.prefix}m{number}.")
    return None


def _chapters(past: Past, ref: str, chosen: Sequence[Chapter]) -> Target:
    # A chapter's file has labels and hashes that redacting would miss, and the request that makes it has none yet.
    # Nor does it have what the client has since done to its messages.
    changed = past.history.versions.keys() & range(chosen[0].first, chosen[0].last + 1)
    is_revised = any(past.history.versions[number].stamp for number in changed)
    if len(chosen) > 1 or past.redactor or is_revised or not chapters.is_saved(past.store, chosen[0]):
        return Target(ref, chosen[0].first, chosen[-1].last, chosen)
    text, warning = _file(past.store, chosen[0].path, chapters.file_sha(past.store, chosen[0]))
    return Target(ref, chosen[0].first, chosen[0].last, chosen, text, warning)


def _file(store: Store, path: str, sha: str) -> tuple[str, str]:
    """Return a file's text from the database's verified copy, and a warning if the file itself differs."""
    damaged = f"[The file {path} is damaged or missing: its hash does not match. This is the database's intact copy.]"
    return codec.decode(blobs.get(store, sha)), "" if artifacts.is_intact(store, path, sha) else damaged
