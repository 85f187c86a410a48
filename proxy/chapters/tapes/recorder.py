"""A transport that writes down what passes through it."""

import asyncio
import logging
import re
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import httpx

from chapters.backends.client import CUT_SHORT, FAILED, OPTIONAL, unreachable
from chapters.errors import ChaptersError
from chapters.headers import end_to_end
from chapters.redaction import redact
from chapters.tapes.answer import KEPT_HEADERS, Answer, Chunk, End, redacted
from chapters.tapes.counting import Abridger
from chapters.tapes.file import Writer
from chapters.tapes.request import RawRequest, taped_form

log = logging.getLogger(__name__)

# A client that has one of these has its whole reply, so they wait until the exchange is in the file.
_LAST_EVENT = re.compile(
    rb"^(?:data: ?\[DONE\]|event: ?(?:message_stop|response\.(?:completed|incomplete|failed)))", re.MULTILINE
)


class _Recording:
    """An answer while it is arriving."""

    def __init__(self, call: RawRequest) -> None:
        self.call = call
        self.time = time.time()
        self.answer = Answer()
        self.chunks: list[Chunk] = []
        self.saved = False
        self._began, self._counted = time.monotonic(), 0

    def lap(self) -> int:
        """Milliseconds since the last lap, rounded so that the errors do not add up."""
        before, self._counted = self._counted, round((time.monotonic() - self._began) * 1000)
        return self._counted - before


class _RecordedBody(httpx.AsyncByteStream):
    """A response's body, which is saved when it ends in whatever way."""

    def __init__(self, response: httpx.Response, recording: _Recording, save: Callable[..., Awaitable[None]]) -> None:
        self._response = response
        self._recording = recording
        self._save = save

    async def __aiter__(self) -> AsyncIterator[bytes]:
        is_stream = self._response.headers.get("content-type", "").startswith("text/event-stream")
        held: list[bytes] = []
        failure = None
        try:
            async for chunk in self._response.aiter_bytes():
                self._recording.chunks.append((self._recording.lap(), chunk))
                if held or (is_stream and _LAST_EVENT.search(chunk)):
                    held.append(chunk)
                else:
                    yield chunk
        except httpx.RequestError as error:
            failure = error
        await (self._save("failed", CUT_SHORT) if failure else self._save("complete"))
        if held:
            yield b"".join(held)
        if failure:
            raise failure

    async def aclose(self) -> None:
        await self._response.aclose()
        await self._save("complete" if self._response.request.extensions.get(FAILED) else "hung_up")


class Recorder(httpx.AsyncBaseTransport):
    """Passes requests to `server`, which is at `root`."""

    def __init__(self, writer: Writer, root: str, server: httpx.AsyncBaseTransport) -> None:
        self._writer = writer
        self._root = root
        self._server = server
        self._abridger = Abridger()
        self._lock = threading.Lock()
        self._saving: set[asyncio.Task[None]] = set()
        self._failure = ""

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.extensions.get(OPTIONAL):
            return await self._server.handle_async_request(request)
        recording = _Recording(RawRequest.of(request, self._root))
        try:
            response = await self._server.handle_async_request(request)
        except httpx.TransportError as error:
            await self._save(recording, "failed", str(unreachable(request, error)))
            raise
        except asyncio.CancelledError:
            await self._save(recording, "hung_up")
            raise
        response.request = request
        kept = {name: response.headers[name] for name in KEPT_HEADERS if name in response.headers}
        recording.answer = Answer(response.status_code, kept, recording.lap())
        body = _RecordedBody(response, recording, partial(self._save, recording))
        return httpx.Response(response.status_code, headers=end_to_end(response.headers.raw), stream=body)

    async def aclose(self) -> None:
        await self._server.aclose()
        await asyncio.gather(*self._saving)
        with suppress(OSError):  # only what a failed write left in the buffer
            self._writer.close()
        if self._failure:
            raise ChaptersError(self._failure)

    async def _save(self, recording: _Recording, end: End, error: str = "") -> None:
        if not recording.saved:
            recording.saved = True
            answer = replace(recording.answer, chunks=recording.chunks, end=end, error=error)
            task = asyncio.create_task(asyncio.to_thread(self._write, recording, answer))
            self._saving.add(task)
            task.add_done_callback(self._saving.discard)
            await asyncio.shield(task)

    def _write(self, recording: _Recording, answer: Answer) -> None:
        """A tape that cannot be written does not cost the harness its reply."""
        keys, taped = recording.call.keys, taped_form(self._abridger.call(recording.call))
        with self._lock:
            answer = self._abridger.answer(taped, answer)
        chunks = redacted(answer.chunks, answer.headers.get("content-type", ""), keys)
        answer = replace(answer, chunks=chunks, error=redact(answer.error, keys))
        with self._lock:
            try:
                if not self._failure:
                    self._writer.add(recording.time, taped, answer)
            except OSError as error:
                self._failure = f"Recording stopped early. Cannot write the tape {self._writer.path}: {error.strerror}."
                log.error("%s", self._failure)
