"""One conversation, whole and exact, as a JSON document that stands without the store. See docs/store.md."""

from dataclasses import asdict

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import PromptHeader
from chapters.recall.references import Past
from chapters.store import blobs, catalog, chapters
from chapters.store.database import Store

KIND = "chapters-export"
FORMAT = 1


def export(store: Store, conversation: catalog.Conversation) -> Json:
    past = catalog.past(store, conversation.id)
    header = _header(past)
    return {
        "kind": KIND,
        "format": FORMAT,
        "conversation": asdict(conversation),
        "system": [codec.loads(item) for item in header.wire],
        "tools": [codec.loads(tool) for tool in header.tools],
        "messages": [codec.loads(b"[%b]" % message.wire) for message in past.history.messages],
        "chapters": [
            asdict(chapter) | {"markdown": codec.decode(blobs.get(store, chapters.file_sha(store, chapter)))}
            for chapter in past.chapters
        ],
        "artifacts": _artifacts(past),
    }


def _header(past: Past) -> PromptHeader:
    """The system prompt and tools of the last view along this history."""
    for key in reversed(past.history.keys):
        if row := past.store.one("SELECT header FROM views WHERE key = ? ORDER BY id DESC", [key]):
            return PromptHeader.unpacked(blobs.get(past.store, row[0]))
    return PromptHeader()


def _artifacts(past: Past) -> list[Json]:
    """Only listed, since the content of each is in its message."""
    numbers = {key: number for number, key in enumerate(past.history.keys, 1)}
    rows = [row for row in past.store.all("SELECT * FROM artifacts") if row["key"] in numbers]
    return [
        {"message": numbers[row["key"]], "sha256": row["sha"], "mime": row["mime"], "size": row["size"]}
        for row in sorted(rows, key=lambda row: numbers[row["key"]])
    ]
