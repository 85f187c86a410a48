"""One request and its answer, as a tape holds them and while they are being recorded."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from chapters.tapes.answer import Answer, Chunk, End
from chapters.tapes.request import RawRequest, TapedRequest

_KEPT_HEADERS = ("content-type", "location", "retry-after")
_LAST_EVENT = re.compile(
    rb"^(?:data: ?\[DONE\]|event: ?(?:message_stop|response\.(?:completed|incomplete|failed)))", re.MULTILINE
)
_OVERLAP = 40  # bytes of the chunk before, in which the last event may have begun


@dataclass(frozen=True)
class Exchange:
    """A request and its answer. Exchanges are numbered from 1, in the order that their answers ended.

    `server` has the calls that the proxy made in order to answer. An exchange from a version 1 tape is itself such a
    call, and is marked `is_v1`.
    """

    number: int
    time: float
    taped: TapedRequest
    answer: Answer
    server: Sequence["Exchange"] = ()
    is_v1: bool = False

    @property
    def rounds(self) -> list["Exchange"]:
        """The calls that asked the model for a reply."""
        return [call for call in self.server if not call.taped.is_lookup]


class Recording:
    """An exchange that is under way, with nothing redacted yet.

    `has_last_event` says that a client which is given the chunks so far has its whole reply, and may hang up or exit.
    """

    def __init__(self, request: RawRequest) -> None:
        self.request = request
        self.time = time.time()
        self.server: list[Recording] = []
        self.has_last_event = False
        self._head = Answer(end="hung_up")
        self._chunks: list[Chunk] = []
        self._has_ended = False
        self._recent = b""
        self._began, self._counted = time.monotonic(), 0

    @property
    def answer(self) -> Answer:
        return replace(self._head, chunks=list(self._chunks))

    def start(self, status: int, headers: Iterable[tuple[bytes, bytes]]) -> None:
        given = {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in headers}
        kept = {name: given[name] for name in _KEPT_HEADERS if name in given}
        self._head = replace(self._head, status=status, headers=kept, wait=self._lap())

    def add(self, data: bytes) -> None:
        if data:
            self._chunks.append((self._lap(), data))
            self._recent = self._recent[-_OVERLAP:] + data
            self.has_last_event |= self._head.is_stream and bool(_LAST_EVENT.search(self._recent))

    def end(self, end: End, error: str = "") -> bool:
        """Note how the answer ended, and return whether this was the first time."""
        if self._has_ended:
            return False
        self._has_ended = True
        self._head = replace(self._head, end=end, error=error)
        return True

    def _lap(self) -> int:
        """Milliseconds since the last lap, rounded so that the errors do not add up."""
        before, self._counted = self._counted, round((time.monotonic() - self._began) * 1000)
        return self._counted - before
