"""The files that `chapters export` writes."""

from chapters.codec import Json
from chapters.dialects import DIALECTS
from chapters.dialects.content import parts_of, texts_of
from chapters.features.transcripts.transcript import Transcript, header_of, messages_of
from chapters.store.export import FORMAT, KIND


def recognises(first: Json) -> bool:
    return first.get("kind") == KIND


def read(name: str, document: Json) -> Transcript:
    if document.get("format") != FORMAT:
        raise ValueError(f"it is an export in format {document.get('format')}, and this release reads format {FORMAT}")
    try:
        dialect = DIALECTS[document["conversation"]["dialect"]].name
        messages = messages_of(dialect, (item for message in document["messages"] for item in message))
        ends = [int(chapter["last"]) for chapter in document["chapters"]]
        # A system prompt is either messages, or the content of a field of its own.
        contents = (each.get("content") if isinstance(each, dict) else each for each in document.get("system", []))
        system = "\n".join(text for content in contents for text in texts_of(content))
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"the export is incomplete or altered ({error})") from error
    return Transcript(name, header_of(system, parts_of(document.get("tools"))), messages, dialect, ends=ends)
