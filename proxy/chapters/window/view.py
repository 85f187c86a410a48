"""The view: the bounded list of messages that the server gets in place of the whole history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Self

from chapters.codec import encode, sha256
from chapters.conversation.message import Media, Message, PromptHeader, artifact_id


class Form(StrEnum):
    WHOLE = "whole"
    TIDIED = "tidied"  # says all that the original does, in fewer tokens or in a form that the server accepts
    POINTER = "pointer"  # leans on text that is earlier in the view
    STUB = "stub"
    PREVIEW = "preview"
    TOC = "toc"
    HIDDEN = "hidden"  # a call to one of the proxy's tools, or its answer
    REPLY = "reply"  # the last round of a reply that had hidden ones, as the model wrote it
    FOLD = "fold"  # stands where messages were put away under a thread

    @property
    def is_the_message(self) -> bool:
        """Whether an entry of this form is a history message, however shortened, and not the proxy's own text."""
        return self not in (Form.TOC, Form.HIDDEN, Form.FOLD)


@dataclass(frozen=True)
class Artifact:
    """Content of message `number` that is kept under its own hash."""

    number: int
    content: str | Media

    def data(self) -> bytes:
        return encode(self.content) if isinstance(self.content, str) else self.content.data()

    @cached_property
    def sha(self) -> str:
        return sha256(self.data())

    @property
    def id(self) -> str:
        return artifact_id(self.sha)

    @property
    def mime(self) -> str:
        return "text/plain" if isinstance(self.content, str) else self.content.mime

    @property
    def has_file(self) -> bool:
        """Text is copied to a file, where people can search it. An image is too large to be kept twice."""
        return self.mime == "text/plain"

    @property
    def path(self) -> str:
        return artifact_path(self.sha)


@dataclass(frozen=True)
class Entry:
    """How history message `number` appears: as `shown`, or else as the harness sends it, followed by `note`.

    Hidden entries carry the number of the reply that they led to, and the TOC that of the last message it covers.
    `artifacts` must be stored before the entry is.
    """

    number: int
    form: Form = Form.WHOLE
    shown: Message | None = None
    note: str = ""
    artifacts: tuple[Artifact, ...] = ()

    def noting(self, note: str, *artifacts: Artifact) -> Self:
        return replace(self, note="\n\n".join(filter(None, (self.note, note))), artifacts=self.artifacts + artifacts)

    def message(self, history: Sequence[Message]) -> Message:
        message = self.shown or history[self.number - 1]
        return message.but(text=f"{message.text}\n\n{self.note}") if self.note else message


@dataclass(frozen=True)
class Chapter:
    """Messages `first` to `last`, with labels worked out from what happened in them."""

    id: str
    number: int
    first: int
    last: int
    conversation: str
    tokens: int
    title: str
    topics: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    read: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    summary: str = ""
    inline: tuple[int, ...] = ()  # results that stay in the file, however large

    @property
    def path(self) -> str:
        return f"chapters/{self.conversation}/c{self.number:04}-m{self.first}-m{self.last}-{self.id[:8]}.md"


@dataclass(frozen=True)
class Gauge:
    """The last true count: the header and the first `entries` entries, of estimated `weight`, were `tokens`.

    `scale` turns weights into this model's tokens, `reply` is the longest recent reply, and `window` the model's.
    `opening` is a digest of the messages before the first reply, as they were when the TOC was made.
    """

    tokens: int = 0
    weight: int = 0
    entries: int = 0
    scale: float = 1.0
    reply: int = 0
    window: int = 0
    opening: str = ""
    picture: int = 0  # the tokens that a picture costs, once the server has shown it


@dataclass(frozen=True)
class View:
    """`length` history messages have been admitted. `id` names the stored record that this view grew from.

    `stamps` tell, by number, which versions of the messages that the client has changed it was decided from.
    """

    header: PromptHeader
    entries: tuple[Entry, ...] = ()
    length: int = 0
    chapters: tuple[Chapter, ...] = ()
    gauge: Gauge = field(default_factory=Gauge)
    id: int = 0
    stamps: Mapping[int, str] = field(default_factory=dict)

    def plus(self, *entries: Entry) -> Self:
        admitted = [entry.number for entry in entries if entry.form is not Form.HIDDEN]
        return replace(self, entries=self.entries + entries, length=max([self.length, *admitted]))

    def noting(self, note: str, *artifacts: Artifact) -> Self:
        """With `note` inside the newest message, the one place where every chat template accepts more text."""
        return replace(self, entries=(*self.entries[:-1], self.entries[-1].noting(note, *artifacts)))

    def messages(self, history: Sequence[Message], attached: Sequence[tuple[int, Message]] = ()) -> list[Message]:
        """What the model reads. An attachment whose place has been archived goes before the TOC."""
        waiting, messages = list(attached), []
        for entry in self.entries:
            while waiting and waiting[0][0] <= entry.number:
                messages.append(waiting.pop(0)[1])
            messages.append(entry.message(history))
        return messages + [message for _, message in waiting]


def artifact_path(sha: str) -> str:
    return f"artifacts/{sha[:2]}/{sha}"
