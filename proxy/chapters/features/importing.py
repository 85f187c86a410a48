"""Bringing in a conversation that did not pass through this store: a Chat Completions transcript, or an export."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

from chapters import codec
from chapters.conversation.identity import History, Scope
from chapters.conversation.message import Message
from chapters.dialects import DIALECTS
from chapters.errors import ChaptersError, StoreError
from chapters.search import index
from chapters.settings import Settings
from chapters.store import chapters, export, lineage, members
from chapters.store.database import Store
from chapters.window.budget import Budget
from chapters.window.context import Context, TokenCounter
from chapters.window.segmentation import new_chapters

LARGEST = 256 << 20

_VISIBLE = re.compile(r"\S")
_OTHER_APIS = ("tool_use", "tool_result", "input_text", "output_text")
_SHAPES = 'Give a list of Chat Completions messages, an object with "messages", or a file from `chapters export`.'


@dataclass(frozen=True)
class Transcript:
    """A conversation read from a file. `ends` has the last message of each chapter that was already cut."""

    dialect: str
    messages: list[Message]
    ends: list[int]


@dataclass(frozen=True)
class Imported:
    conversation: str
    project: str
    messages: int
    chapters: int


def read(file: BinaryIO) -> Transcript:
    data = file.read(LARGEST + 1)
    if len(data) > LARGEST:
        raise ChaptersError(f"{file.name} is larger than the limit of {LARGEST >> 20} MiB.")
    if not data.strip():
        raise ChaptersError(f"{file.name} is empty.")
    try:
        document = _decoded(data)
        transcript = _exported(document) if isinstance(document, dict) and "kind" in document else _chat(document)
    except (ValueError, RecursionError) as error:
        raise ChaptersError(f"Cannot import {file.name}: {error}. {_SHAPES}") from error
    if not transcript.messages:
        raise ChaptersError(f"{file.name} has no messages after its system prompt.")
    return transcript


def owner_for(store: Store, project: str) -> str:
    """The one API key that the project, or else the store, has been used with. In a new store, no key at all."""
    keys = members.in_use(store, project) or members.in_use(store)
    if len(keys) > 1:
        raise ChaptersError(f"{len(keys)} API keys are in use here. Say whose this is with --key-of CONVERSATION.")
    return keys[0] if keys else store.owner("")


def add(store: Store, settings: Settings, transcript: Transcript, owner: str) -> Imported:
    """Store a transcript, all of it in chapters since it will not go on. Importing it again adds only what is new."""
    scope = Scope(owner, settings.project, transcript.dialect)
    history = lineage.identify(store, History(scope), transcript.messages, 0)
    if not history.durable:
        raise StoreError(f"Cannot write to the store in {store.root}.")
    context = Context(history, settings, Budget(0, 0, 0), TokenCounter(image_tokens=settings.image_tokens), True)
    written = chapters.along(store, history)
    for end in [*transcript.ends, len(history.messages)]:
        if (written[-1].last if written else 0) < end <= len(history.messages):
            written = new_chapters(written, end, context)
    chapters.save(store, history, written)
    index.catch_up(store)
    return Imported(history.conversation, settings.project, len(history.messages), len(written))


def _decoded(data: bytes) -> Any:
    """Decode JSON, or JSON Lines with a message on each."""
    try:
        return json.loads(data)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise
        return list(_values(error.doc))


def _values(text: str) -> Iterator[Any]:
    """Yield each JSON value in the text. They are decoded in place, so that an error names its line in the file."""
    decoder, end = json.JSONDecoder(), 0
    while start := _VISIBLE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        yield value


def _chat(document: Any) -> Transcript:
    items = document.get("messages") if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise ValueError("it has no list of messages")
    request = DIALECTS["chat"].parse(codec.dumps({"messages": items}))
    messages = _messages("chat", request.items if request else [])
    for number, message in enumerate(messages, 1):
        # A request may carry what we do not understand. Here it would be stored as if it said nothing.
        blocks = [each.mime for each in message.media if each.mime in _OTHER_APIS]
        if blocks:
            raise ValueError(f"m{number} has a {blocks[0]!r} block, which belongs to another API")
        if message.role != "assistant" and not message.text and "content" not in codec.loads(message.wire):
            raise ValueError(f"m{number} has no 'content'")
    return Transcript("chat", messages, [])


def _exported(document: codec.Json) -> Transcript:
    if (document["kind"], document.get("format")) != (export.KIND, export.FORMAT):
        raise ValueError(f"it is not a {export.KIND} in format {export.FORMAT}, the one that this release reads")
    try:
        dialect = DIALECTS[document["conversation"]["dialect"]].name
        items = [codec.dumps(item) for message in document["messages"] for item in message]
        return Transcript(dialect, _messages(dialect, items), [int(each["last"]) for each in document["chapters"]])
    except (LookupError, TypeError, OverflowError) as error:
        raise ValueError(f"the export is incomplete or altered ({error})") from error


def _messages(dialect: str, items: list[bytes]) -> list[Message]:
    messages: list[Message] = []
    try:
        messages.extend(message for _, message in DIALECTS[dialect].read(items))
    except ValueError as error:
        raise ValueError(f"in m{len(messages) + 1}, {error}") from error
    return messages
