"""A message's content. In every dialect it is a string, or an array of parts of which some hold text."""

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Media, Message
from chapters.dialects.lenient import text_from


def parts_of(content: object) -> list[Json]:
    """The content as an array of parts, in which bare text may stand for a part."""
    parts = content if isinstance(content, list) else [] if content in (None, "") else [content]
    return [part if isinstance(part, dict) else {"type": "text", "text": text_from(part)} for part in parts]


def has_text(part: Json) -> bool:
    return isinstance(part.get("text"), str)


def texts_of(content: object) -> list[str]:
    return [part["text"] for part in parts_of(content) if has_text(part)]


def read_content(content: object) -> tuple[str, tuple[Media, ...]]:
    return "\n".join(texts_of(content)), tuple(_read_media(part) for part in parts_of(content) if not has_text(part))


def write_content(message: Message, text_type: str = "text") -> str | list[Json]:
    if not message.media:
        return message.text
    return [{"type": text_type, "text": message.text}, *(media.part for media in message.media)]


def chat_parts(content: object) -> list[Json]:
    """The text as Chat Completions parts. They stay apart, since templates differ in what they put between them."""
    return [{"type": "text", "text": text} for text in texts_of(content)]


def without(fields: Json, *names: str) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _read_media(part: Json) -> Media:
    kind = str(part.get("type"))
    match part.get(kind) or part.get("source") or part:
        case str(url) | {"url": str(url)} | {"image_url": str(url)} | {"file_data": str(url)}:
            return Media.from_url(url, part, kind.removeprefix("input_").removesuffix("_url"))
        case {"data": str(data), "format": str(suffix)}:
            return Media(f"audio/{suffix}", data, True, part)
        case {"type": "base64", "data": str(data), "media_type": str(mime)}:
            return Media(mime, data, True, part)
    return Media(kind, codec.dumps(without(part, "cache_control")).decode(), False, part)
