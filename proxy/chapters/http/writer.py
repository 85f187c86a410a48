"""The harness's end of a reply. Nothing is sent until there is something to say, so quick errors keep their status."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from starlette.requests import ClientDisconnect
from starlette.types import Receive, Send

from chapters.headers import JSON_TYPE, Headers, end_to_end, with_header

_EVENT_STREAM = b"content-type", b"text/event-stream"


class CutShortError(Exception):
    """Raised to the ASGI server, which then drops the connection, so that a client sees that its reply is not whole."""


class ResponseWriter:
    """A response that begins when it is first written to. `headers` are the server's, to be passed on."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._last_write = time.monotonic()
        self.headers: Headers = ()
        self.started = self.ended = False

    async def start(self, status: int, headers: Headers) -> None:
        self.started = True
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, data: bytes) -> None:
        if not data:
            return
        self._last_write = time.monotonic()
        if not self.started:
            await self.start(200, with_header(end_to_end(self.headers), _EVENT_STREAM))
        await self._send({"type": "http.response.body", "body": data, "more_body": True})

    async def end(self, data: bytes, stream: bool) -> None:
        """Send the last of a stream, or else a whole JSON body."""
        if not self.started:
            headers = with_header(end_to_end(self.headers), _EVENT_STREAM if stream else JSON_TYPE)
            await self.start(200, headers if stream else [*headers, (b"content-length", b"%d" % len(data))])
        self.ended = True
        await self._send({"type": "http.response.body", "body": data})

    @contextmanager
    def kept_alive(self, seconds: float, event: Callable[[], bytes]) -> Iterator[None]:
        """Send `event` after each silence. Harnesses give up on a long prefill, and comments do not stop them all."""

        async def watch() -> None:
            with suppress(OSError):
                while True:
                    await asyncio.sleep(self._last_write + seconds - time.monotonic())
                    if time.monotonic() - self._last_write >= seconds:
                        await self.write(event())
                        self._last_write = time.monotonic() - seconds * 2 / 3  # once silent, three times as often

        task = asyncio.create_task(watch())
        try:
            yield
        finally:
            task.cancel()


@contextmanager
def cancelled_on_disconnect(receive: Receive) -> Iterator[None]:
    """Cancel the block when the client hangs up, which ASGI servers do not. The body must have been read."""
    handler = asyncio.current_task()
    assert handler

    async def watch() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        handler.cancel()

    watcher = asyncio.create_task(watch())
    try:
        yield
    except asyncio.CancelledError:
        if watcher.done() and not handler.uncancel():
            raise ClientDisconnect from None
        raise
    finally:
        watcher.cancel()
