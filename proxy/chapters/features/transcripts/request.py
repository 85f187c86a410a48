"""Messages as an API takes them, bare or in a request's body: those of Chat Completions, or of the Messages API."""

from collections.abc import Sequence

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message
from chapters.dialects import DIALECTS
from chapters.dialects.content import parts_of, texts_of
from chapters.features.transcripts.entries import Entry
from chapters.features.transcripts.transcript import Transcript, header_of, messages_of

_BLOCKS_OF_MESSAGES = ("tool_use", "tool_result")
_ENOUGH_WHEN_EMPTY = {"role", "name", "tool_call_id"}


def read(name: str, entries: Sequence[Entry], body: Json) -> Transcript:
    blocks = (block for entry in entries for block in parts_of(entry.fields.get("content")))
    dialect = "messages" if any(block.get("type") in _BLOCKS_OF_MESSAGES for block in blocks) else "chat"
    said = [_messages(dialect, entry) for entry in entries]
    tools = [tool for tool in body["tools"] if isinstance(tool, dict)] if isinstance(body.get("tools"), list) else []
    if not entries:
        return Transcript(name, header_of(""), [])
    # Only the messages before the first request can be part of the header.
    opening = next((at for at, [first, *_] in enumerate(said, 1) if first.role == "user"), len(said))
    fields = {"messages": [entry.fields for entry in entries[:opening]], "tools": tools}
    request = DIALECTS["chat"].parse(codec.dumps(fields))
    assert request is not None
    messages = [message for each in said[opening - len(request.items) :] for message in each]
    if dialect == "chat" and not body.get("system"):
        return Transcript(name, request.header, messages, as_sent=True)
    system = "\n".join(filter(None, [*texts_of(body.get("system")), request.header.text]))
    return Transcript(name, header_of(system, tools), messages, dialect)


def _messages(dialect: str, entry: Entry) -> list[Message]:
    with entry.blamed() as fields:
        found = messages_of(dialect, [fields])
        # A request may carry what we do not understand. Here it would be stored as if it said nothing.
        if found[0].role != "assistant" and "content" not in fields and fields.keys() - _ENOUGH_WHEN_EMPTY:
            raise ValueError("'content' is missing")
        return found
