"""What a reference such as `c3`, `m41-m57` or an artifact's id leads to, within one conversation's own past."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from proxy import codec
from proxy.archive import artifacts, blobs, chapters
from proxy.archive.store import Store
from proxy.conversation.identity import History
from proxy.errors import ChaptersError
from proxy.window.view import Chapter

_RANGE = re.compile(r"([mc])(\d{1,9})(?:\s*(?:-|–|\.\.)\s*\1?(\d{1,9}))?")
_ARTIFACT = re.compile(r"(?:artifact[ :]*|.*artifacts/\w\w/)?([0-9a-f]{8,64})")


@dataclass(frozen=True)
class Past:
    """All that a conversation may look back on."""

    store: Store
    history: History
    chapters: Sequence[Chapter] = ()

    def documents(self, first: int = 1, last: int | None = None) -> Iterator[tuple[str, str]]:
        """Each message's reference and text, the newest first."""
        for number in range(last or len(self.history.messages), first - 1, -1):
            yield f"m{number}", self.history.messages[number - 1].document


@dataclass(frozen=True)
class Target:
    """Messages `first` to `last`, or an artifact. `file` is a chapter's or an artifact's text."""

    ref: str
    first: int = 0
    last: int = 0
    chapters: Sequence[Chapter] = ()
    file: str | None = None
    warning: str = ""

    def text(self, past: Past) -> str:
        if self.file is not None:
            return self.file
        messages = past.history.messages[self.first - 1 : self.last]
        if len(messages) == 1:
            return messages[0].document
        return "\n".join(f"[m{n} {message.role}]\n{message.document}" for n, message in enumerate(messages, self.first))

    def documents(self, past: Past) -> Iterator[tuple[str, str]]:
        return past.documents(self.first, self.last) if self.first else iter([(self.ref, self.text(past))])


def resolve(past: Past, ref: str) -> Target:
    name = ref.strip().strip("[]()`\"'").lower()
    if span := _RANGE.fullmatch(name):
        kind, first, last = span[1], int(span[2]), int(span[3] or span[2])
        count = len(past.history.messages if kind == "m" else past.chapters)
        if 1 <= first <= min(last, count):
            last = min(last, count)
            name = f"{kind}{first}" + (f"-{kind}{last}" if last > first else "")
            return Target(name, first, last) if kind == "m" else _chapters(past, name, past.chapters[first - 1 : last])
    elif (sha := _ARTIFACT.fullmatch(name)) and (stored := artifacts.find(past.store, past.history, sha[1])):
        if stored.mime != "text/plain":
            return Target(
                sha[1], file=f"{stored.mime}, {stored.size:,} bytes: not text. The store has it as {stored.path}."
            )
        text, warning = _file(past.store, stored.path, stored.sha)
        return Target(sha[1], file=text, warning=warning)
    written = f"a chapter (c1 to c{len(past.chapters)}), " if past.chapters else ""
    raise ChaptersError(
        f"There is no {ref[:80]!r} in this conversation. A ref is {written}a message (m1 to "
        f"m{len(past.history.messages)}), a range such as m1-m2, or an artifact's id.",
        404,
    )


def _chapters(past: Past, ref: str, chosen: Sequence[Chapter]) -> Target:
    if len(chosen) > 1:
        return Target(ref, chosen[0].first, chosen[-1].last, chosen)
    text, warning = _file(past.store, chosen[0].path, chapters.file_sha(past.store, chosen[0]))
    return Target(ref, chosen[0].first, chosen[0].last, chosen, text, warning)


def _file(store: Store, path: str, sha: str) -> tuple[str, str]:
    """The text always comes from the database's verified copy, so an altered file is never served."""
    damaged = f"[The file {path} is damaged or missing: its hash does not match. This is the database's intact copy.]"
    return codec.decode(blobs.get(store, sha)), "" if artifacts.is_intact(store, path, sha) else damaged
