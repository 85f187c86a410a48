"""What Messages and Responses replies share: a list of parts, streamed as typed events between an opening and an end.

Each round's parts are added to the list, without the hidden calls. Events that need no change go on byte for byte.
"""

from abc import abstractmethod
from collections.abc import Collection, Iterable

from chapters import codec
from chapters.codec import Json
from chapters.dialects import sse
from chapters.dialects.base import Relay, Request, server_error


class TypedRelay(Relay):
    def __init__(self, request: Request, hidden: Collection[str]) -> None:
        super().__init__(request, hidden)
        self._opened = False
        self._opening: list[Json] = []  # held back until there is something to say, so that errors keep their status
        self._answer: Json = {}  # the latest round's whole answer
        self._parts: list[Json] = []  # what the harness has of all rounds
        self._places: dict[object, int | None] = {}  # from the server's index to the harness's; None if hidden
        self._placed = 0

    def begin(self) -> None:
        super().begin()
        self._places, self._opening = {}, []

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
        shown = self._take(payload)
        return b"" if shown is None else self._open() + self._write(shown, event if shown is payload else b"")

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

    def _place(self, key: object, hidden: bool = False) -> int | None:
        """Return the harness's index for the part that the server knows by `key`, or None if it is hidden."""
        if key not in self._places:
            self._places[key] = None if hidden else self._placed
            self._placed += not hidden
        return self._places[key]

    def _write(self, payload: Json, original: bytes = b"") -> bytes:
        return original or sse.event_of(payload, payload.get("type", ""))

    @abstractmethod
    def _take(self, payload: Json) -> Json | None:
        """The event as the harness is to get it: the same object if unchanged, None if dropped or held back."""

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
