"""An answer as a tape holds it: one chunk for each event, with the time that it took to come."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

Chunk = tuple[int, bytes]  # with the milliseconds since the one before
End = Literal["complete", "hung_up", "failed"]

_END_OF_EVENT = re.compile(rb"\r?\n\r?\n")
_END_OF_LINE = re.compile(rb"\n")


@dataclass(frozen=True)
class Answer:
    """A response. `wait` is the milliseconds until its headers. `status` is 0 if none came, and `error` says why."""

    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    wait: int = 0
    chunks: Sequence[Chunk] = ()
    end: End = "complete"
    error: str = ""

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "")

    @property
    def is_stream(self) -> bool:
        return self.content_type.startswith("text/event-stream")

    @property
    def body(self) -> bytes:
        return b"".join(data for _, data in self.chunks)

    @property
    def milliseconds(self) -> int:
        return self.wait + sum(pause for pause, _ in self.chunks)

    @property
    def raw_headers(self) -> list[tuple[bytes, bytes]]:
        return [(name.encode(), value.encode("latin-1", "replace")) for name, value in self.headers.items()]

    @property
    def failure(self) -> str:
        """What to tell a client that reads past the end of an answer which is not complete."""
        return self.error or "The recording ends here, where the client hung up."

    def with_body(self, body: bytes) -> "Answer":
        return replace(self, chunks=[(self.milliseconds - self.wait, body)] if body else [])

    def in_units(self) -> "Answer":
        """The same bytes, cut into events, lines of JSON or one whole body, wherever the network cut them."""
        if self.is_stream:
            return replace(self, chunks=list(_cut(self.chunks, _END_OF_EVENT)))
        if "ndjson" in self.content_type:
            return replace(self, chunks=list(_cut(self.chunks, _END_OF_LINE)))
        return self.with_body(self.body)


class Pace:
    """A replay's clock. Each pause counts from when the last was due, so that delays do not add up."""

    def __init__(self, is_recorded: bool) -> None:
        self._is_recorded = is_recorded
        self._due = time.monotonic()

    def seconds(self, milliseconds: int) -> float:
        """How long to sleep for a recorded pause."""
        if not self._is_recorded:
            return 0
        self._due += milliseconds / 1000
        return max(0, self._due - time.monotonic())


def _cut(chunks: Sequence[Chunk], ending: re.Pattern[bytes]) -> Iterator[Chunk]:
    pending, waited = bytearray(), 0
    for pause, data in chunks:
        waited += pause
        searched, start = max(0, len(pending) - 3), 0
        pending += data
        for end in [found.end() for found in ending.finditer(pending, searched)]:
            yield waited, bytes(pending[start:end])
            waited, start = 0, end
        del pending[:start]
    if pending:
        yield waited, bytes(pending)
