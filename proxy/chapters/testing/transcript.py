"""Conversations to play, from Chat Completions JSON or from a tape."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from chapters import codec
from chapters.conversation.commands import without_commands
from chapters.conversation.identity import fingerprint
from chapters.conversation.message import Message, PromptHeader
from chapters.dialects import DIALECTS
from chapters.dialects.chat import write_message
from chapters.errors import ChaptersError
from chapters.tapes import file
from chapters.tapes.reading import Spoken, spoken
from chapters.tapes.v1.views import TOC
from chapters.window.wording import RECALL_TOOL

_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Transcript:
    """Its header and each message's `wire` are in Chat Completions form."""

    name: str
    header: PromptHeader
    messages: Sequence[Message]

    @property
    def replies(self) -> list[int]:
        """The positions of the messages that a harness had to ask for."""
        roles = [message.role for message in self.messages]
        return [at for at in range(1, len(roles)) if roles[at] == "assistant" != roles[at - 1]]


def load(path: Path) -> list[Transcript]:
    try:
        data = path.read_bytes()
        found = list(_on_tape(path)) if file.is_tape(data) else [_in_json(path.name, data)]
    except (OSError, EOFError, zlib.error) as error:
        raise ChaptersError(f"Cannot read {path}: {error}.") from error
    except (ValueError, RecursionError) as error:
        raise ChaptersError(f"{path} is neither a tape nor a Chat Completions transcript: {error}.") from error
    if not (playable := [transcript for transcript in found if transcript.replies]):
        raise ChaptersError(f"{path} has no assistant message that answers a request, so there is nothing to play.")
    return playable


def _in_json(name: str, data: bytes) -> Transcript:
    if not data:
        raise ValueError("it is empty")
    value = codec.loads(gzip.decompress(data) if data.startswith(_GZIP) else data)
    chat = DIALECTS["chat"]
    request = chat.parse(codec.dumps({"messages": value} if isinstance(value, list) else value))
    assert request is not None
    return Transcript(name, request.header, [message for _, message in chat.read(request.items)])


def _on_tape(path: Path) -> Iterator[Transcript]:
    """Each request continues the conversation that got its last reply, and adds what follows that.

    So the views on a version 1 tape give whole conversations too.
    """
    conversations: list[tuple[Spoken, list[Message]]] = []
    waiting: dict[bytes, list[Message]] = {}
    for exchange in file.read(path):
        if not (said := spoken(exchange)) or not said.round.complete:
            continue
        view = said.messages
        last = next((at for at in reversed(range(len(view))) if view[at].role == "assistant"), None)
        if last is not None and (history := waiting.pop(fingerprint(view[last]), None)):
            history += view[last + 1 :]
        elif waiting and view and view[0].text.startswith(TOC):  # the continuation shortened that reply
            history = waiting.pop(next(reversed(waiting)))
            history += view[(last or 0) + 1 :]
        else:
            conversations.append((said, history := list(view)))
        history.append(said.round.message())
        waiting[fingerprint(history[-1])] = history
    for number, (first, history) in enumerate(conversations, 1):
        name = path.name if len(conversations) == 1 else f"{path.name}#{number}"
        for_the_model = [message for message in without_commands(history) if not message.omitted]
        yield Transcript(name, _chat_header(first.request.header), list(map(_as_chat, _without_recalls(for_the_model))))


def _chat_header(header: PromptHeader) -> PromptHeader:
    """Without the tool that the proxy added, since it will add it again."""
    system = (write_message(Message("system", header.text)),) if header.text else ()
    return PromptHeader(system, tuple(_chat_tool(tool) for tool in header.tools if RECALL_TOOL.encode() not in tool))


def _chat_tool(data: bytes) -> bytes:
    tool = codec.loads(data)
    schema = {"parameters": tool.pop("input_schema")} if "input_schema" in tool else {}
    return codec.dumps({"type": "function", "function": tool.get("function") or {"name": "tool"} | tool | schema})


def _without_recalls(history: Sequence[Message]) -> Iterator[Message]:
    hidden = {call.id for message in history for call in message.calls if call.name == RECALL_TOOL}
    for message in history:
        calls = tuple(call for call in message.calls if call.id not in hidden)
        if message.call_id not in hidden and (calls or not message.calls):
            yield message.but(calls=calls)


def _as_chat(message: Message) -> Message:
    plain = message.but(rest={}, media=(), calls=tuple(replace(call, rest={}) for call in message.calls))
    return replace(plain, wire=write_message(plain))
