"""A transport that writes down what passes through it."""

import asyncio
import logging
import re
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from chapters.backends.transport import Call, Reply, Transport
from chapters.errors import ChaptersError, ServerError
from chapters.redaction import redact
from chapters.tapes.answer import KEPT_HEADERS, Answer, Chunk, End, redacted
from chapters.tapes.counting import Abridger
from chapters.tapes.file import Writer
from chapters.tapes.question import keys_of, question_of

log = logging.getLogger(__name__)

# A client that has one of these has its whole reply, so they wait until the exchange is in the file.
_LAST_EVENT = re.compile(
    rb"^(?:data: ?\[DONE\]|event: ?(?:message_stop|response\.(?:completed|incomplete|failed)))", re.MULTILINE
)


class _Take:
    """An answer while it is arriving."""

    def __init__(self, call: Call) -> None:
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


class Recorder(Transport):
    def __init__(self, writer: Writer, server: Transport) -> None:
        self._writer = writer
        self._server = server
        self._abridger = Abridger()
        self._lock = threading.Lock()
        self._saving: set[asyncio.Task[None]] = set()
        self._failure = ""

    @asynccontextmanager
    async def open(self, call: Call) -> AsyncIterator[Reply]:
        if call.optional:
            async with self._server.open(call) as reply:
                yield reply
            return
        take = _Take(call)
        try:
            async with self._server.open(call) as reply:
                headers = {name: reply.headers[name] for name in KEPT_HEADERS if name in reply.headers}
                take.answer = Answer(reply.status, headers, take.lap())
                yield replace(reply, chunks=self._chunks(take, reply))
        except ServerError as error:
            # Once there are headers, this is the reader giving up on an error that is among the chunks.
            await (self._save(take, "complete") if take.answer.status else self._save(take, "failed", error))
            raise
        finally:
            await self._save(take, "hung_up")

    async def close(self) -> None:
        await self._server.close()
        await asyncio.gather(*self._saving)
        with suppress(OSError):  # only what a failed write left in the buffer
            self._writer.close()
        if self._failure:
            raise ChaptersError(self._failure)

    async def _chunks(self, take: _Take, reply: Reply) -> AsyncIterator[bytes]:
        held: list[bytes] = []
        try:
            async for chunk in reply.chunks:
                take.chunks.append((take.lap(), chunk))
                if held or (reply.is_stream and _LAST_EVENT.search(chunk)):
                    held.append(chunk)
                else:
                    yield chunk
        except ServerError as error:
            await self._save(take, "failed", error)
            if held:
                yield b"".join(held)
            raise
        await self._save(take, "complete")
        if held:
            yield b"".join(held)

    async def _save(self, take: _Take, end: End, error: ServerError | None = None) -> None:
        if not take.saved:
            take.saved = True
            answer = replace(take.answer, chunks=take.chunks, end=end, error=str(error or ""))
            task = asyncio.create_task(asyncio.to_thread(self._write, take, answer))
            self._saving.add(task)
            task.add_done_callback(self._saving.discard)
            await asyncio.shield(task)

    def _write(self, take: _Take, answer: Answer) -> None:
        """A tape that cannot be written does not cost the harness its reply."""
        keys, question = keys_of(take.call), question_of(self._abridger.call(take.call))
        with self._lock:
            answer = self._abridger.answer(question, answer)
        chunks = redacted(answer.chunks, answer.headers.get("content-type", ""), keys)
        answer = replace(answer, chunks=chunks, error=redact(answer.error, keys))
        with self._lock:
            try:
                if not self._failure:
                    self._writer.add(take.time, question, answer)
            except OSError as error:
                self._failure = f"Recording stopped early. Cannot write the tape {self._writer.path}: {error.strerror}."
                log.error("%s", self._failure)
