"""Messages, in no dialect's shape. Each keeps what its dialect needs to send it on with nothing dropped."""

import base64
import hashlib
import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from chapters.codec import Json, decode, dumps, encode, loads, sha256
from chapters.conversation.weight import weigh

# What a chat template adds around a message and around a call.
MESSAGE_OVERHEAD, CALL_OVERHEAD = 6, 18


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    rest: Json = field(default_factory=dict)

    @cached_property
    def values(self) -> Json | None:
        """The parsed arguments; None when they are not a JSON object, as after a cut-off reply."""
        try:
            parsed = loads(self.arguments, parse_constant=_finite, parse_float=_finite)
        except (ValueError, RecursionError):
            return None
        return parsed if isinstance(parsed, dict) else None

    @property
    def valid_values(self) -> Json:
        """The arguments as an object, whatever they are."""
        if self.values is None:
            return {"invalid_arguments": self.arguments} if self.arguments.strip() else {}
        return self.values

    def with_values(self, values: Json) -> Self:
        return replace(self, arguments=json.dumps(values, ensure_ascii=False))

    def readable(self) -> str:
        """The call with its strings unescaped, so that their lines can be searched and quoted exactly."""
        if self.values is None:
            return f"[call {self.name}]\n{self.arguments}"
        return "\n".join([f"[call {self.name}]", *_fields("", self.values)])


@dataclass(frozen=True)
class Media:
    """An image, a file or any other part that is not text. `source` is base64 data, or else a URL or id."""

    mime: str
    source: str
    inline: bool
    part: Json

    @classmethod
    def from_url(cls, url: str, part: Json, mime: str) -> Self:
        head, found, data = url.partition(";base64,") if url.startswith("data:") else ("", "", "")
        return cls(head.removeprefix("data:") or mime, data, True, part) if found else cls(mime, url, False, part)

    def data(self) -> bytes:
        try:
            return base64.b64decode(self.source) if self.inline else encode(self.source)
        except ValueError:
            return encode(self.source)

    @cached_property
    def sha(self) -> str:
        return sha256(self.data())

    def handle(self) -> str:
        size = f"{len(self.source) * 3 // 4:,} bytes" if self.inline else "a link"
        return f"[{self.mime}, {size}, artifact {artifact_id(self.sha)}]"


@dataclass(frozen=True)
class Answer:
    """The characters of a message, from `start` to `end`, that are the result of a call which was written as text."""

    call: ToolCall
    start: int
    end: int


@dataclass(frozen=True)
class Voice:
    """Who speaks in a message, as `speakers.annotated` read it at `index` of a history. This is never stored.

    `words` are the user's own, and `calls` those that a reply wrote as text. `known` lets the reading go on from here.
    """

    words: str = ""
    is_output: bool = False
    only_answers: bool = False
    calls: tuple[ToolCall, ...] = ()
    answers: tuple[Answer, ...] = ()
    index: int = 0
    known: object = None


@dataclass(frozen=True, eq=False)
class Message:
    """One message of a conversation. `role` is system, user, assistant, tool or other.

    `wire` is the JSON that the harness sent, and is empty once the proxy has changed or made the message.
    `rest` holds the fields that only its dialect knows, for writing a changed message back.
    An `omitted` message keeps its number in the history, but was not meant for the model and is in no view.
    """

    role: str
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    reasoning: str = ""
    media: tuple[Media, ...] = ()
    rest: Json = field(default_factory=dict)
    wire: bytes = field(default=b"", repr=False)
    omitted: bool = False
    voice: Voice | None = field(default=None, repr=False)

    @property
    def from_model(self) -> bool:
        return self.role == "assistant" and not self.omitted

    @property
    def in_user_role(self) -> bool:
        """Whether it has the user's role. The harness or a tool may still be its author."""
        return self.role == "user" and not self.omitted

    def but(self, **changes: Any) -> Self:
        return replace(self, wire=b"", voice=None, **changes)

    def voiced(self, voice: Voice) -> Self:
        return replace(self, voice=voice)

    @cached_property
    def weight(self) -> int:
        """Estimated tokens, without media."""
        calls = sum(weigh(call.arguments) + CALL_OVERHEAD for call in self.calls)
        return MESSAGE_OVERHEAD + weigh(self.text) + weigh(self.reasoning) + calls

    @cached_property
    def ceiling(self) -> int:
        """Tokens that it cannot exceed, without media: no token is shorter than a byte."""
        texts = self.text, self.reasoning, *(call.name + call.arguments for call in self.calls)
        return sum(len(encode(text)) for text in texts) + 4 * (MESSAGE_OVERHEAD + CALL_OVERHEAD * len(self.calls))

    @cached_property
    def digest(self) -> bytes:
        """A hash of the bytes as sent."""
        return hashlib.sha256(self.wire).digest()[:16]

    @property
    def document(self) -> str:
        """The whole message as the lines that recall searches and numbers. A plain message is just its text."""
        if not (self.calls or self.reasoning or self.media):
            return self.text
        reasoning = f"[reasoning]\n{self.reasoning}" if self.reasoning else ""
        parts = self.text, *(m.handle() for m in self.media), *(call.readable() for call in self.calls), reasoning
        return "\n".join(filter(None, parts))

    @cached_property
    def call_lines(self) -> range:
        """The numbers of the document's lines that hold its calls."""
        first = (self.text.count("\n") + 1 if self.text else 0) + len(self.media) + 1
        return range(first, first + sum(call.readable().count("\n") + 1 for call in self.calls))


@dataclass(frozen=True)
class PromptHeader:
    """The leading system messages and the tool schemas, as sent. `text` is what the system messages say."""

    wire: tuple[bytes, ...] = ()
    tools: tuple[bytes, ...] = ()
    text: str = ""

    @cached_property
    def weight(self) -> int:
        return weigh(self.text) + sum(weigh(decode(tool)) for tool in self.tools)

    @cached_property
    def digest(self) -> str:
        return sha256(self.packed)

    @property
    def packed(self) -> bytes:
        return dumps([[decode(item) for item in self.wire], [decode(tool) for tool in self.tools], self.text])

    @classmethod
    def unpacked(cls, data: bytes) -> Self:
        wire, tools, text = loads(data)
        return cls(tuple(map(encode, wire)), tuple(map(encode, tools)), text)


@dataclass(frozen=True, eq=False)
class Tool:
    """A tool that the proxy offers and answers itself."""

    name: str
    description: str
    parameters: Json


def artifact_id(sha: str) -> str:
    return sha[:12]


def _fields(path: str, value: object) -> Iterator[str]:
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from _fields(f"{path}.{name}" if path else name, item)
    elif isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield from _fields(f"{path}[{index}]", item)
    elif isinstance(value, str):
        yield f"{path}:\n{value}" if "\n" in value else f"{path}: {value}"
    elif path:
        yield f"{path}: {json.dumps(value)}"


def _finite(number: str) -> float:
    """Parse a JSON number, refusing NaN and 1e999, which Python reads and servers do not."""
    value = float(number)
    if not math.isfinite(value):
        raise ValueError(f"{number} is not JSON")
    return value
