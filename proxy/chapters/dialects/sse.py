"""Server-sent events, kept as raw bytes so that the ones we leave alone go on exactly as they came."""

from chapters.codec import dumps


class Splitter:
    """Cuts a byte stream into events, wherever the network happened to cut it."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, chunk: bytes) -> list[bytes]:
        data = self._pending + chunk
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n")
        *events, self._pending = data.split(b"\n\n")
        return [event + b"\n\n" for event in events if event]


def data_of(event: bytes) -> bytes:
    """The event's payload; empty for a comment."""
    return b"\n".join([line[5:] for line in event.split(b"\n") if line.startswith(b"data:")]).strip()


def event_of(payload: object, name: str = "") -> bytes:
    return (b"event: %b\n" % name.encode() if name else b"") + b"data: %b\n\n" % dumps(payload)
