"""What the rest of the proxy needs from an API dialect. Nothing here or in a dialect does I/O."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message, PromptHeader, Tool, ToolCall
from chapters.dialects.seam import Seam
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
    decode_seconds: float | None = None

    def __post_init__(self) -> None:
        for count in (self.prompt, self.cached, self.completion):
            expect(count, int, "a count of tokens", 0)


@dataclass
class Round:
    """One answer from the server, as far as it has come. The harness gets nothing of one that is set `aside`.

    Of any other it gets the `gap`, the text after its first `repeated` characters, and the calls unless `withheld`.
    """

    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[ToolCall] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    progress: tuple[int, int] | None = None
    started: bool = False
    complete: bool = False
    cut_short: bool = False
    aside: bool = False
    withheld: bool = False
    gap: str | None = None
    repeated: int = 0
    rest: Json = field(default_factory=dict)  # what the dialect needs to write it back in the server's own form

    def message(self) -> Message:
        text, reasoning = "".join(self.text), "".join(self.reasoning)
        return Message("assistant", text, tuple(self.calls), reasoning=reasoning, rest=self.rest)


class Relay(ABC):
    """Makes one reply for the harness out of the server's rounds, leaving out calls to the `hidden` tools.

    Each method returns the bytes to send now. A reply that is not streamed comes whole from `finish`.

    Text and reasoning go on as they come. Calls are held until their round ends in `release` or `withhold`, since
    only then are they known to be whole and fit to run.

    In two cases a second relay reads ahead, and this one gets the events later. If it `waits_for_last_round`, as a
    structured reply must, nothing of a round goes on until it has proved to be that. And after a round that the model
    has to take up again, text waits for as long as it may be a repetition.
    """

    REPORTS_CUTS = True  # whether a server always says that it stopped at a limit

    def __init__(self, request: Request, hidden: Collection[str]) -> None:
        self.request = request
        self.hidden = hidden
        self.rounds: list[Round] = []
        self.waits_for_last_round = False
        self._held_calls: list[Callable[[], bytes]] = []
        self._lookahead: Relay | None = None
        self._unread: list[bytes] = []
        self._seam: Seam | None = None
        self._to_skip = 0

    @property
    def round(self) -> Round:
        return self.rounds[-1]

    @property
    def answer(self) -> Round:
        """The latest round as far as the server has sent it, with whatever is still being read ahead."""
        return self._lookahead.round if self._lookahead else self.round

    @property
    def shown(self) -> list[Round]:
        return [each for each in self.rounds if not each.aside]

    def begin(self) -> None:
        """Start a round, in place of the last one if that failed before it said anything."""
        if self.rounds and not (self.round.started or self.round.complete):
            self.rounds.pop()
        self.rounds.append(Round())
        self._held_calls, self._lookahead, self._unread, self._to_skip = [], None, [], 0
        if self._seam:
            self._seam = Seam(self._seam.before, self._seam.mid_text)
        if self._seam or self.waits_for_last_round:
            self._lookahead = type(self)(self.request, self.hidden)
            self._lookahead.begin()

    def event(self, event: bytes) -> bytes:
        """Take one streamed event. Raises ServerError if it reports a failure."""
        if self._lookahead is None:
            return self._event(event)
        text = self._lookahead.round.text
        known = len(text)
        self._lookahead.event(event)
        self._unread.append(event)
        if self._seam is None:
            return b""
        if not text:
            return self._event(self._unread.pop())
        return b"" if self._seam.may_repeat("".join(text[known:])) else self._catch_up()

    def whole(self, body: bytes) -> None:
        """Take an answer that was not streamed."""
        if self._lookahead is None:
            self._whole(body)
        else:
            self._lookahead.whole(body)
            self._unread.append(body)
            if self._seam:
                self._catch_up()

    def release(self) -> bytes:
        """End a round that stands as the model wrote it, and send its calls."""
        calls = self.answer.calls
        only_hidden = calls and not self.answer.cut_short and all(call.name in self.hidden for call in calls)
        if only_hidden and self.waits_for_last_round:
            return self._set_aside()
        words = self._catch_up()
        if self.round.text:
            self._seam = None
        return words + self.held_calls()

    def held_calls(self) -> bytes:
        """Send as much of the round's calls as has come."""
        held, self._held_calls = self._held_calls, []
        return b"".join([show() for show in held])

    def withhold(self, is_last: bool = False) -> bytes:
        """End a round without its calls. Unless it `is_last`, the next one takes up its text."""
        if self.waits_for_last_round and not is_last:
            return self._set_aside()
        words = self._catch_up()
        self.round.withheld = True
        if self.round.text:
            self._seam = Seam(self._text(self.shown), mid_text=not self.round.calls)
        return words

    def add_text(self, text: str) -> str:
        """Note text from the model, and return it as the harness is to get it."""
        current = self.round
        current.text.append(expect(text, str, "a reply's text"))
        current.started = True
        if current.gap is not None:
            return text
        fresh, self._to_skip = text[self._to_skip :], max(0, self._to_skip - len(text))
        if not fresh:
            return ""
        is_joined = current.repeated or (self._seam and self._seam.is_joined(fresh))
        current.gap = "" if is_joined else _gap(self._text(self.shown[:-1]), fresh)
        return current.gap + fresh

    def add_reasoning(self, text: str) -> None:
        self.round.reasoning.append(expect(text, str, "a reply's reasoning"))
        self.round.started = True

    def message(self) -> Message:
        """The reply as the harness has it, and will send it back."""
        calls = tuple(call for call in self.round.calls if self._is_sent(call.name))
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

    def _hold(self, show: Callable[[], bytes]) -> None:
        """Put off a piece of a call. `show` adds it to the reply, if the round is released."""
        self._held_calls.append(show)

    def _is_sent(self, tool: str) -> bool:
        """Whether the harness gets the latest round's calls to this tool."""
        return tool not in self.hidden and not self.round.withheld

    def _catch_up(self) -> bytes:
        """Stop reading ahead, and take what has been waiting."""
        if self._seam and self._lookahead:
            self.round.repeated = self._to_skip = self._seam.repeated("".join(self._lookahead.round.text))
        unread, self._unread, self._lookahead = self._unread, [], None
        if self.request.stream:
            return b"".join(map(self._event, unread))
        for body in unread:
            self._whole(body)
        return b""

    def _set_aside(self) -> bytes:
        vars(self.round).update(vars(self.answer), aside=True)  # in place, since the ledger holds this object
        return b""

    @staticmethod
    def _text(rounds: Sequence[Round]) -> str:
        return "".join((each.gap or "") + "".join(each.text)[each.repeated :] for each in rounds)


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
