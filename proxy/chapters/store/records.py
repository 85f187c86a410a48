"""The JSON records in which gauges, chapters and the entries of views are stored.

The names here are the format on disk, and each field is copied by name. So the classes that the proxy works with can
be renamed or extended without changing it. A change here needs a migration, or a default for the rows that exist.
"""

import json
from collections.abc import Iterable
from typing import Any

import msgspec

from chapters.codec import Json
from chapters.conversation.message import Media, Message, ToolCall
from chapters.window.view import Chapter, Entry, Form, Gauge

# What reading a damaged record raises.
UNREADABLE = (ValueError, LookupError, TypeError, msgspec.ValidationError)

_FORMS = {
    "whole": Form.WHOLE,
    "tidied": Form.TIDIED,
    "pointer": Form.POINTER,
    "stub": Form.STUB,
    "preview": Form.PREVIEW,
    "toc": Form.TOC,
    "hidden": Form.HIDDEN,
    "reply": Form.REPLY,
    "fold": Form.FOLD,
}
_FORM_NAMES = {form: name for name, form in _FORMS.items()}


class _GaugeRecord(msgspec.Struct):
    tokens: int = 0
    weight: int = 0
    entries: int = 0
    scale: float = 1.0
    reply: int = 0
    window: int = 0
    opening: str = ""
    picture: int = 0


class _ChapterRecord(msgspec.Struct, forbid_unknown_fields=True):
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
    inline: tuple[int, ...] = ()


class _MessageRecord(msgspec.Struct):
    """A message that the proxy made or changed. Empty fields are not written."""

    role: str
    text: str = ""
    calls: list[Json] = []
    call_id: str = ""
    reasoning: str = ""
    media: list[Json] = []
    rest: Json = {}
    omitted: bool = False


def write_gauge(gauge: Gauge) -> str:
    record = _GaugeRecord(
        tokens=gauge.tokens,
        weight=gauge.weight,
        entries=gauge.entries,
        scale=gauge.scale,
        reply=gauge.reply,
        window=gauge.window,
        opening=gauge.opening,
        picture=gauge.picture,
    )
    return json.dumps(msgspec.structs.asdict(record))


def read_gauge(text: str) -> Gauge:
    record = _GaugeRecord(**json.loads(text))
    return Gauge(
        tokens=record.tokens,
        weight=record.weight,
        entries=record.entries,
        scale=record.scale,
        reply=record.reply,
        window=record.window,
        opening=record.opening,
        picture=record.picture,
    )


def chapter_fields(chapter: Chapter) -> Json:
    record = _ChapterRecord(
        id=chapter.id,
        number=chapter.number,
        first=chapter.first,
        last=chapter.last,
        conversation=chapter.conversation,
        tokens=chapter.tokens,
        title=chapter.title,
        topics=chapter.topics,
        changed=chapter.changed,
        read=chapter.read,
        commands=chapter.commands,
        errors=chapter.errors,
        summary=chapter.summary,
        inline=chapter.inline,
    )
    return msgspec.structs.asdict(record)


def read_chapter(text: str) -> Chapter:
    record = msgspec.convert(json.loads(text), _ChapterRecord)
    return Chapter(
        id=record.id,
        number=record.number,
        first=record.first,
        last=record.last,
        conversation=record.conversation,
        tokens=record.tokens,
        title=record.title,
        topics=record.topics,
        changed=record.changed,
        read=record.read,
        commands=record.commands,
        errors=record.errors,
        summary=record.summary,
        inline=record.inline,
    )


def write_chapter(chapter: Chapter) -> str:
    return json.dumps(chapter_fields(chapter))


def write_entries(entries: Iterable[Entry]) -> list[list[Any]]:
    """Return `[number, form, message or null, note]` for each entry. Artifacts have a table of their own."""
    return [
        [entry.number, _FORM_NAMES[entry.form], _write_message(entry.shown) if entry.shown else None, entry.note]
        for entry in entries
    ]


def read_entries(stored: Iterable[list[Any]]) -> list[Entry]:
    return [
        Entry(number=number, form=_FORMS[form], shown=_read_message(shown) if shown else None, note=note)
        for number, form, shown, note in stored
    ]


def _write_message(message: Message) -> Json:
    record = _MessageRecord(
        role=message.role,
        text=message.text,
        calls=[_write_call(call) for call in message.calls],
        call_id=message.call_id,
        reasoning=message.reasoning,
        media=[_write_media(media) for media in message.media],
        rest=message.rest,
        omitted=message.omitted,
    )
    return {name: value for name, value in msgspec.structs.asdict(record).items() if value}


def _read_message(stored: Json) -> Message:
    record = _MessageRecord(**stored)
    return Message(
        role=record.role,
        text=record.text,
        calls=tuple(map(_read_call, record.calls)),
        call_id=record.call_id,
        reasoning=record.reasoning,
        media=tuple(map(_read_media, record.media)),
        rest=record.rest,
        omitted=record.omitted,
    )


def _write_call(call: ToolCall) -> Json:
    return {"id": call.id, "name": call.name, "arguments": call.arguments, "rest": call.rest}


def _read_call(stored: Json) -> ToolCall:
    return ToolCall(id=stored["id"], name=stored["name"], arguments=stored["arguments"], rest=stored["rest"])


def _write_media(media: Media) -> Json:
    return {"mime": media.mime, "source": media.source, "inline": media.inline, "part": media.part}


def _read_media(stored: Json) -> Media:
    return Media(mime=stored["mime"], source=stored["source"], inline=stored["inline"], part=stored["part"])
