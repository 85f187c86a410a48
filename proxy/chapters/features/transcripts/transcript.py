"""A conversation from a file, and the pieces from which each kind of file builds one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message, PromptHeader
from chapters.dialects import DIALECTS
from chapters.dialects.chat import write_message
from chapters.window.wording import RECALL_TOOL


@dataclass(frozen=True)
class Transcript:
    """The header is in Chat Completions form, and each message's `wire` in that of the `dialect`."""

    name: str
    header: PromptHeader
    messages: Sequence[Message]
    dialect: str = "chat"
    # The file is a request, so whatever it holds was sent. A log may also hold images that the model never got.
    as_sent: bool = False
    # Tokens of system prompt and tools that the harness usually sends, and did not save.
    unsaved: int = 0
    # The last message of each chapter that was already cut.
    ends: Sequence[int] = ()
    # Sentences on what the file holds and the conversation does not.
    notes: Sequence[str] = ()

    @property
    def replies(self) -> list[int]:
        """The positions of the messages that a harness had to ask for."""
        roles = [message.role for message in self.messages]
        return [at for at in range(1, len(roles)) if roles[at] == "assistant" != roles[at - 1]]


def messages_of(dialect: str, items: Iterable[Json]) -> list[Message]:
    return [message for _, message in DIALECTS[dialect].read(list(map(codec.dumps, items)))]


def header_of(text: str, tools: Iterable[Json] = ()) -> PromptHeader:
    """From tools in any API's form. The proxy's own is left out, since it will add that again."""
    system = (write_message(Message("system", text)),) if text else ()
    functions = (function for function in map(_function, tools) if function.get("name") != RECALL_TOOL)
    return PromptHeader(system, tuple(codec.dumps({"type": "function", "function": each}) for each in functions), text)


def as_chat(message: Message) -> Message:
    """The message in Chat Completions form, without its media."""
    plain = message.but(rest={}, media=(), calls=tuple(replace(call, rest={}) for call in message.calls))
    return replace(plain, wire=write_message(plain))


def left_out(counts: dict[str, int]) -> list[str]:
    """A note from the number of each kind of thing that was left out, if anything was."""
    found = [f"{kind} ({count:,})" for kind, count in counts.items() if count]
    return [f"Left out: {', '.join(found)}."] if found else []


def _function(tool: Json) -> Json:
    if isinstance(function := tool.get("function"), dict):
        return function
    return {"name": "tool"} | {"parameters" if name == "input_schema" else name: value for name, value in tool.items()}
