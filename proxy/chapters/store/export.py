"""One conversation, whole and exact, as a JSON document that stands without the store. See docs/store.md."""

from chapters import codec
from chapters.codec import Json
from chapters.conversation.identity import History
from chapters.conversation.message import Message, PromptHeader
from chapters.store import artifacts, blobs, catalog, chapters, lineage, records, versions
from chapters.store.database import Store

KIND = "chapters-export"
FORMAT = 1


def export(store: Store, conversation: catalog.Conversation) -> Json:
    history = lineage.load(store, conversation.id)
    header = _header(store, history)
    return {
        "kind": KIND,
        "format": FORMAT,
        "conversation": _conversation(conversation),
        "system": [codec.loads(item) for item in header.wire],
        "tools": [codec.loads(tool) for tool in header.tools],
        "messages": [_items(_last_sent(history, number)) for number in range(1, len(history.keys) + 1)],
        "chapters": [
            records.chapter_fields(chapter)
            | {"markdown": codec.decode(blobs.get(store, chapters.file_sha(store, chapter)))}
            for chapter in chapters.along(store, history)
        ],
        "artifacts": _artifacts(store, history),
    } | _other_versions(store, history)


def _items(message: Message) -> object:
    return codec.loads(b"[%b]" % message.wire)


def _last_sent(history: History, number: int) -> Message:
    message = history.messages[number - 1]
    return history.as_first_sent(number) if message.omitted else message


def _other_versions(store: Store, history: History) -> Json:
    """List, for each message that its client has changed, the versions that `messages` does not have."""
    later = list(versions.every(store, history))
    firsts = [(number, history.as_first_sent(number)) for number in dict(later)]
    others = [
        {"message": number, "items": _items(message)}
        for number, message in sorted([*firsts, *later], key=lambda version: version[0])
        if _items(message) != _items(_last_sent(history, number))
    ]
    return {"versions": others} if others else {}


def _conversation(conversation: catalog.Conversation) -> Json:
    return {
        "id": conversation.id,
        "project": conversation.project,
        "dialect": conversation.dialect,
        "root": conversation.root,
        "parent": conversation.parent,
        "fork": conversation.fork,
        "length": conversation.length,
        "title": conversation.title,
        "created": conversation.created,
        "updated": conversation.updated,
        "chapters": conversation.chapters,
    }


def _header(store: Store, history: History) -> PromptHeader:
    """The system prompt and tools of the last view along this history."""
    for key in reversed(history.keys):
        row = store.one("SELECT header FROM views WHERE key = ? ORDER BY id DESC", [key])
        if row:
            return PromptHeader.unpacked(blobs.get(store, row[0]))
    return PromptHeader()


def _artifacts(store: Store, history: History) -> list[Json]:
    """List the artifacts without their content, since that is in its message."""
    return [
        {"message": number, "sha256": stored.sha, "mime": stored.mime, "size": stored.size}
        for number, stored in artifacts.along(store, history)
    ]
