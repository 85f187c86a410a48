"""What a chapter is called: the labels computed when it was written, under any that a model has written since."""

from collections.abc import Callable, Mapping
from typing import Annotated, Self

import msgspec

from chapters import codec
from chapters.store import records
from chapters.store.database import Store
from chapters.window.view import Chapter

Line = Annotated[str, msgspec.Meta(max_length=2000)]
Lines = Annotated[tuple[Line, ...], msgspec.Meta(max_length=40)]
Moment = Annotated[float, msgspec.Meta(ge=0, le=2**32)]

_LISTS = ("topics", "changed", "read", "commands", "errors")


class Credit(msgspec.Struct, frozen=True):
    model: Line
    time: Moment


class Labels(msgspec.Struct, frozen=True, omit_defaults=True):
    """A chapter's labels. A field that is in `written` is a model's. Any other is computed."""

    title: Line
    summary: Line = ""
    topics: Lines = ()
    changed: Lines = ()
    read: Lines = ()
    commands: Lines = ()
    errors: Lines = ()
    written: dict[Line, Credit] = {}

    def edited(self, edit: Callable[[str], str]) -> Self:
        """Return the labels with `edit` applied to every string. An item that it empties is dropped."""
        lists = {name: tuple(dict.fromkeys(filter(None, map(edit, getattr(self, name))))) for name in _LISTS}
        written = {name: Credit(edit(credit.model), credit.time) for name, credit in self.written.items()}
        return msgspec.structs.replace(
            self, title=edit(self.title), summary=edit(self.summary), written=written, **lists
        )

    def marked(self, name: str) -> str:
        """A title or a summary, for a reader who must know who wrote it."""
        return str(getattr(self, name)) + (" (model-written)" if name in self.written else "")

    def card(self, merges: Mapping[str, str]) -> str:
        """The lines that a search reads."""
        topics = ", ".join(dict.fromkeys(merges.get(topic, topic) for topic in self.topics))
        lines = [("title", self.title), ("summary", self.summary), ("topics", topics)]
        lines += [(name, item) for name in _LISTS[1:] for item in getattr(self, name)]
        return "\n".join(
            f"{name} ({'model-written' if name in self.written else 'computed'}): {' '.join(text.split())}"
            for name, text in lines
            if text
        )


def of(store: Store, chapter: Chapter) -> Labels:
    fields: codec.Json = {"title": chapter.title} | {name: getattr(chapter, name) for name in _LISTS}
    row = store.one("SELECT * FROM enrichments WHERE chapter = ? AND fields IS NOT NULL", [chapter.id])
    try:
        written = codec.loads(row["fields"]) if row else {}
        credits = {name: Credit(row["model"], row["time"]) for name in written}
        return Labels(**fields | written, written=credits).edited(lambda text: codec.printable(text[:1000]))
    except records.UNREADABLE as error:
        raise store.damaged(f"a model's labels for {chapter.path} cannot be read") from error
