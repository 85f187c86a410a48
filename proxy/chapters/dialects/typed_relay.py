"""What Messages and Responses replies share: a list of parts, streamed as typed events between an opening and an end.

Each round's parts are added to the list, with its calls last and without the hidden ones. Events that need no change
go on byte for byte.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import partial
from itertools import count

from chapters import codec
from chapters.codec import Json
from chapters.dialects import sse
from chapters.dialects.base import Relay, Request, server_error


@dataclass
class Part:
    """A part of a round. `tool` is named if it is a call, and `place` is its index in the harness's list."""

    tool: str | None = None
    place: int | None = None


class TypedRelay(Relay):
    INDEX: str  # the field in which an event gives its part's place

    def __init__(self, request: Request, hidden: Collection[str]) -> None:
        super().__init__(request, hidden)
        self._opened = False
        self._opening: list[Json] = []  # held back until there is something to say, so that errors keep their status
        self._answer: Json = {}  # the latest round's whole answer
        self._parts: list[Json] = []  # what the harness has of all rounds
        self._known: dict[object, Part] = {}  # this round's parts, by whatever the server calls them
        self._places = count()

    def begin(self) -> None:
        super().begin()
        self._known, self._opening = {}, []

    def _event(self, event: bytes) -> bytes:
        data = sse.data_of(event)
        try:
            payload = codec.loads(data)
        except ValueError:
            return b"" if data == b"[DONE]" else event
        if not isinstance(payload, dict):
            return event
        if payload.get("error") or payload.get("type") == "error" or event.startswith(b"event: error\n"):
            raise server_error(payload)
        progress = payload.get("prompt_progress")
        if progress:
            self.round.progress = progress.get("processed", 0), progress.get("total", 0)
        shown, part = self._take(payload)
        if shown is None:
            return b""
        original = event if shown is payload else b""
        if part is None or part.tool is None:
            return self._show(shown, part, original)
        if part.tool not in self.hidden:
            self._hold(partial(self._show, shown, part, original))
        return b""

    def say(self, text: str) -> bytes:
        self.begin()
        answer, events = self._said(text)
        if self.request.stream:
            return b"".join(self._event(sse.event_of(event, event["type"])) for event in events)
        self._whole(codec.dumps(answer))
        return b""

    def _open(self) -> bytes:
        if self._opened:
            return b""
        self._opened = True
        return b"".join(map(self._write, self._opening or [self._own_opening()]))

    def _show(self, payload: Json, part: Part | None, original: bytes) -> bytes:
        """Write an event with the harness's index for its part."""
        if part:
            if part.place is None:
                part.place = next(self._places)
            if payload.get(self.INDEX, part.place) != part.place:
                payload, original = payload | {self.INDEX: part.place}, b""
        return self._open() + self._write(payload, original)

    def _keep(self, whole: Json, tool: str | None) -> None:
        """Add a whole part to the harness's list. A call to a `tool` waits, as its events do."""

        def add() -> bytes:
            self._parts.append(whole)
            return b""

        if tool is None:
            add()
        elif tool not in self.hidden:
            self._hold(add)

    def _write(self, payload: Json, original: bytes = b"") -> bytes:
        return original or sse.event_of(payload, payload.get("type", ""))

    @abstractmethod
    def _take(self, payload: Json) -> tuple[Json | None, Part | None]:
        """Read an event. Returns it for the harness (the same object if unchanged, None if not now), and its part."""

    @abstractmethod
    def _own_opening(self) -> Json:
        """The first event, for when the server has sent none."""

    @abstractmethod
    def _said(self, text: str) -> tuple[Json, Iterable[Json]]:
        """An answer of just `text` as a server would give it: whole, and as the events after the opening."""


def changed(payload: Json, **fields: object) -> Json:
    """Return `payload` with other values for the fields that it has; itself, if that changes nothing."""
    news = {name: value for name, value in fields.items() if payload.get(name, value) != value}
    return payload | news if news else payload
