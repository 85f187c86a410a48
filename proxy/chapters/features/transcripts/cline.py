"""Cline's histories, which are close to the Messages API: the extension's bare array, and the command line's object."""

import json
from collections.abc import Sequence

from chapters.codec import Json
from chapters.dialects.content import has_text, parts_of, texts_of
from chapters.dialects.lenient import text_from
from chapters.features.transcripts.entries import Entry, listed, required
from chapters.features.transcripts.transcript import Transcript, header_of, messages_of

# Tokens that are not saved: the tools of the command line's release 3.0.76, and all of the extension's header.
_TOOLS, _EXTENSION_HEADER = 2100, 6900
_OWN_FIELDS = {"role", "content", "id", "ts", "modelInfo", "metrics", "metadata"}


def recognises_session(first: Json) -> bool:
    return {"sessionId", "agent", "messages"} <= first.keys()


def recognises_task(entries: Sequence[Entry]) -> bool:
    """Whether these are an extension's messages, and not those of a request that it sent."""
    first = entries[0].fields
    is_task = first.get("role") == "user" and "".join(texts_of(first.get("content"))).startswith("<task>")
    return is_task and all(entry.fields.keys() <= _OWN_FIELDS for entry in entries)


def read_session(name: str, session: Json) -> Transcript:
    turns = map(_turn, listed(required(session, "messages", list)))
    header = header_of(text_from(session.get("system_prompt")))
    return Transcript(name, header, messages_of("messages", turns), "messages", unsaved=_TOOLS)


def read_task(name: str, entries: Sequence[Entry]) -> Transcript:
    messages = messages_of("messages", map(_turn, entries))
    return Transcript(name, header_of(""), messages, "messages", unsaved=_EXTENSION_HEADER)


def _turn(entry: Entry) -> Json:
    with entry.blamed() as fields:
        blocks = parts_of(required(fields, "content", object))
        return {"role": required(fields, "role", str), "content": list(map(_block, blocks))}


def _block(block: Json) -> Json:
    match block:
        case {"type": "image", "data": data, "mediaType": mime}:
            return {"type": "image", "source": {"type": "base64", "media_type": mime, "data": data}}
        case {"type": "file", "path": path, "content": content}:
            return {"type": "text", "text": f'<file_content path="{path}">\n{content}\n</file_content>'}
        case {"type": "tool_result", "content": list() | dict() as content}:
            return block | {"content": _result(content)}
    return block


def _result(content: list[object] | Json) -> list[Json]:
    """The command line's tools return records. The model gets them as JSON text, and then the images from them."""
    if all(has_text(part) or part.get("type") == "image" for part in parts_of(content)):
        return list(map(_block, parts_of(content)))
    images: list[Json] = []
    text = json.dumps(_without_images(content, images), ensure_ascii=False, separators=(",", ":"))
    return [{"type": "text", "text": text}, *images]


def _without_images(value: object, images: list[Json]) -> object:
    match value:
        case {"type": "text", "text": str(text)}:
            return text
        case dict():
            return {name: _without_images(each, images) for name, each in value.items()}
        case list():
            images += (_block(each) for each in value if _is_image(each))
            return [_without_images(each, images) for each in value if not _is_image(each)]
    return value


def _is_image(value: object) -> bool:
    return isinstance(value, dict) and value.get("type") == "image"
