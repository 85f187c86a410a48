"""What the rest of the proxy needs from an API dialect. Nothing here or in a dialect does I/O."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message, PromptHeader, Tool, ToolCall
from chapters.errors import ChaptersError, ServerError

T = TypeVar("T")


@dataclass(frozen=True)
class Request:
    """A request, taken apart but not decoded: `items` is the history as sent, `fields` the other top-level values."""

    fields: dict[str, bytes]
    header: PromptHeader
    items: list[bytes]
    model: str = ""
    stream: bool = False
    output_limit: int | None = None
    choices: int = 1
    structured: bool = False


@dataclass(frozen=True)
class Prompt:
    """The input for the model. `tools` follow the harness's own."""

    header: PromptHeader
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()


@dataclass(frozen=True)
class Usage:
    """The server's own counts. One that it did not give is None, never zero."""

    prompt: int | None = None
    cached: int | None = None
    completion: int | None = None
    prefill_seconds: float | None = None

    def __post_init__(self) -> None:
        for count in (self.prompt, self.cached, self.completion):
            expect(count, int, "a count of tokens", 0)


@dataclass
class Round:
    """One answer from the server, as far as it has come. The harness gets nothing of one that is set `aside`."""

    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    progress: tuple[int, int] | None = None
    started: bool = False
    complete: bool = False
    cut_short: bool = False
    aside: bool = False

    def message(self) -> Message:
        return Message("assistant", "".join(self.text), tuple(self.calls), reasoning="".join(self.reasoning))


class Relay(ABC):
    """Makes one reply for the harness out of the server's rounds, leaving out calls to the `hidden` tools.

    Each method returns the bytes to send now. A reply that is not streamed comes whole from `finish`.

    Words before a hidden call would spoil a structured reply. So there a second relay reads each round first, and
    this one gets the round only once it has proved to be the last.
    """

    def __init__(self, request: Request, hidden: Collection[str]) -> None:
        self.request = request
        self.hidden = hidden
        self.rounds: list[Round] = []
        self._lookahead: Relay | None = None
        self._held: list[bytes] = []

    @property
    def round(self) -> Round:
        return self.rounds[-1]

    @property
    def shown(self) -> list[Round]:
        return [each for each in self.rounds if not each.aside]

    def begin(self) -> None:
        """Start a round, in place of the last one if that failed before it said anything."""
        if self.rounds and not (self.round.started or self.round.complete):
            self.rounds.pop()
        self.rounds.append(Round())
        if self.request.structured and self.hidden:
            self._lookahead, self._held = type(self)(replace(self.request, structured=False), self.hidden), []
            self._lookahead.begin()

    def event(self, event: bytes) -> bytes:
        """Take one streamed event. Raises ServerError if it reports a failure."""
        if self._lookahead is None:
            return self._event(event)
        self._lookahead.event(event)
        self._held.append(event)
        if not self._lookahead.round.complete or self._set_aside(self._lookahead.round):
            return b""
        self._lookahead = None
        return b"".join(map(self._event, self._held))

    def whole(self, body: bytes) -> None:
        """Take an answer that was not streamed."""
        if self._lookahead:
            self._lookahead.whole(body)
        if not (self._lookahead and self._set_aside(self._lookahead.round)):
            self._whole(body)

    def add_text(self, text: str) -> str:
        """Note text from the model, and return it as the harness is to get it."""
        gap = "" if self.round.text else _gap(self._text(self.shown[:-1]), text)
        self.round.text.append(expect(text, str, "a reply's text"))
        self.round.started = True
        return gap + text

    def add_reasoning(self, text: str) -> None:
        self.round.reasoning.append(expect(text, str, "a reply's reasoning"))
        self.round.started = True

    def message(self) -> Message:
        """The reply as the harness has it, and will send it back."""
        calls = tuple(call for call in self.round.calls if call.name not in self.hidden)
        reasoning = "".join(piece for each in self.shown for piece in each.reasoning)
        return Message("assistant", self._text(self.shown), calls, reasoning=reasoning)

    def usage(self) -> Usage:
        """The usage reported to the harness: the view's latest size, and all that was generated."""
        counted = [each.usage for each in self.rounds if each.usage.prompt is not None] or [Usage()]
        generated = [each.usage.completion for each in self.rounds if each.usage.completion is not None]
        return Usage(counted[-1].prompt, counted[-1].cached, sum(generated) if generated else None)

    @abstractmethod
    def _event(self, event: bytes) -> bytes: ...

    @abstractmethod
    def _whole(self, body: bytes) -> None: ...

    @abstractmethod
    def say(self, text: str) -> bytes:
        """Add a complete round in the proxy's own words, whether or not the server has said anything."""

    @abstractmethod
    def finish(self) -> bytes:
        """End the reply."""

    @abstractmethod
    def keepalive(self) -> bytes:
        """An event that says nothing, but that a harness counts as a sign of life."""

    @abstractmethod
    def failure(self, error: ChaptersError) -> bytes:
        """End a stream that has begun with an error, so that it cannot pass for complete."""

    def _set_aside(self, read: Round) -> bool:
        """Keep a round from the harness if it only calls hidden tools, and return whether it did."""
        if read.calls and not read.cut_short and all(call.name in self.hidden for call in read.calls):
            vars(self.round).update(vars(read), aside=True)  # in place, since the ledger holds this object
        return self.round.aside

    @staticmethod
    def _text(rounds: Sequence[Round]) -> str:
        text = ""
        for each in rounds:
            more = "".join(each.text)
            if more:
                text += _gap(text, more) + more
        return text


class Dialect(ABC):
    name: str
    path: str

    @abstractmethod
    def parse(self, body: bytes) -> Request | None:
        """Take a request apart. Returns None if it must pass through untouched; raises ValueError if malformed."""

    @abstractmethod
    def read(self, items: Sequence[bytes]) -> Iterator[tuple[int, Message]]:
        """The messages in `items`, each with the number of items used up so far.

        A message's `wire` is one or more items joined by commas, from which `read` gives that message alone. Where
        one item holds several messages, each gets an item of its own.
        """

    @abstractmethod
    def body(self, request: Request, prompt: Prompt, output_limit: int | None, extras: Json) -> bytes:
        """The request for the server: it asks for usage, and for no more output than `output_limit`."""

    @abstractmethod
    def as_chat(self, request: Request, prompt: Prompt) -> dict[str, bytes]:
        """The prompt as Chat Completions fields, which is how servers take it for counting and warming."""

    @abstractmethod
    def relay(self, request: Request, hidden: Collection[str]) -> Relay: ...

    @abstractmethod
    def error(self, error: ChaptersError) -> Json:
        """The body of an error response."""


def expect(value: Any, kind: type[T], what: str, default: T | None = None) -> T:
    """Return `value`, or `default` if it is missing. Raises ValueError unless it is of `kind`."""
    if value is None and default is not None:
        return default
    if kind is int and isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, kind):
        names = {str: "a string", dict: "an object", list: "an array", int: "a whole number", bool: "true or false"}
        raise ValueError(f"{what} must be {names[kind]}")
    return value


def array_of(fields: dict[str, bytes], name: str) -> list[bytes]:
    data = fields.get(name, b"null")
    if data != b"null" and not data.startswith(b"["):
        raise ValueError(f"'{name}' must be an array")
    return [] if data == b"null" else codec.split_array(data)


def server_error(payload: object, status: int | None = None) -> ServerError:
    """Read a server's error, which may be nested, bare or only a string. One in a stream has no `status`."""
    details = payload.get("error", payload) if isinstance(payload, dict) else payload
    if not isinstance(details, dict):
        return ServerError(str(details or f"The model server answered {status}.")[:2000], status or 502)
    code = details.get("code")
    status = status or (code if isinstance(code, int) and 400 <= code < 600 else 502)
    return ServerError(str(details.get("message") or details.get("detail") or details), status, details)


def _gap(before: str, after: str) -> str:
    return "\n\n" if before[-1:].strip() and after[:1].strip() else ""
