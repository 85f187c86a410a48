"""The harness's end of a reply. Nothing is sent until there is something to say, so quick errors keep their status."""

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from aiohttp import web

from chapters.http.headers import onward


class ResponseWriter:
    def __init__(self, request: web.Request) -> None:
        self._request = request
        self._last_write = time.monotonic()
        self.headers: Mapping[str, str] = {}
        self.stream: web.StreamResponse | None = None

    async def write(self, data: bytes) -> None:
        if data:
            self._last_write = time.monotonic()
            await (await self._started()).write(data)

    async def end_stream(self, data: bytes) -> web.StreamResponse:
        stream = await self._started()
        await stream.write_eof(data)
        return stream

    def whole(self, body: bytes, status: int = 200) -> web.Response:
        return web.Response(body=body, status=status, headers=self._headers("application/json"))

    @contextmanager
    def kept_alive(self, seconds: float, event: Callable[[], bytes]) -> Iterator[None]:
        """Harnesses give up on a silent prefill, and comments do not stop them all. Empty events do."""

        async def watch() -> None:
            with suppress(ConnectionError):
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

    async def _started(self) -> web.StreamResponse:
        if self.stream is None:
            self.stream = web.StreamResponse(headers=self._headers("text/event-stream"))
            await self.stream.prepare(self._request)
        return self.stream

    def _headers(self, content_type: str) -> dict[str, str]:
        return onward(self.headers) | {"content-type": content_type}
