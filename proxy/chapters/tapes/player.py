"""A transport that answers from a tape."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from dataclasses import asdict
from pathlib import Path

import httpx

from chapters import codec
from chapters.backends.client import OPTIONAL
from chapters.errors import ChaptersError, ServerError
from chapters.tapes import counting, difference
from chapters.tapes.answer import Answer
from chapters.tapes.matching import Library
from chapters.tapes.request import RENDER, TOKENIZE, RawRequest, TapedRequest, taped_form

log = logging.getLogger(__name__)

_NOTHING_TO_WARM = Answer(200, {"content-type": "application/json"}, chunks=[(0, b'{"prompt":"","tokens":[]}')])


class Player(httpx.AsyncBaseTransport):
    """The tape of the server at `root`. What is not on it goes to `otherwise`, if there is one, or else is a miss."""

    def __init__(
        self, library: Library, root: str, journal: Path, paced: bool, otherwise: httpx.AsyncBaseTransport | None
    ) -> None:
        self._library = library
        self._root = root
        self._journal = journal
        self._paced = paced
        self._otherwise = otherwise
        self._misses = 0

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        raw = RawRequest.of(request, self._root)
        if request.extensions.get(OPTIONAL):
            if raw.path not in (RENDER, TOKENIZE):
                raise ServerError("A tape does no background work.", 503)
            return await self._play(_NOTHING_TO_WARM)
        taped = await asyncio.to_thread(lambda: self._library.masks(taped_form(raw)))
        exchange = self._library.take(taped)
        if exchange:
            return await self._play(counting.expanded(taped, exchange.answer))
        if self._otherwise:
            return await self._otherwise.handle_async_request(request)
        if taped.is_count:  # the proxy estimates instead, and the request that follows shows whether it mattered
            log.warning("The tape has no answer to this %s.", taped.route)
            raise ServerError(f"The tape has no answer to this {taped.route}.", 400)
        self._misses += 1
        raise await asyncio.to_thread(self._miss, taped)

    async def aclose(self) -> None:
        if self._otherwise:
            await self._otherwise.aclose()
        if self._misses:
            requests = "1 request was" if self._misses == 1 else f"{self._misses:,} requests were"
            raise ChaptersError(f"{requests} not on the tape. See {self._journal}.")

    async def _play(self, answer: Answer) -> httpx.Response:
        due = time.monotonic()

        async def pause(milliseconds: int) -> None:
            nonlocal due
            due += milliseconds / 1000
            await asyncio.sleep(due - time.monotonic() if self._paced else 0)

        async def chunks() -> AsyncIterator[bytes]:
            for milliseconds, data in answer.chunks:
                await pause(milliseconds)
                yield data
            if answer.end != "complete":
                raise failure

        failure = ServerError(answer.error or "The recording ends here, where the harness hung up.")
        await pause(answer.wait)
        if not answer.status:
            raise failure
        return httpx.Response(answer.status, headers=dict(answer.headers), content=chunks())

    def _miss(self, taped: TapedRequest) -> ChaptersError:
        """Status 400 is the one that harnesses do not retry. The log names the place, and never the text."""
        nearest = self._library.nearest(taped)
        found = nearest and difference.between(nearest.taped, taped)
        if not nearest:
            reason = "The tape is empty."
        elif not found:
            reason = f"It is exchange {nearest.number}, which has been played as often as it was recorded."
        else:
            reason = f"The nearest is exchange {nearest.number}, which first differs at {found.place}."
        summary = f"Tape miss: this {taped.method} {taped.route} is not on the tape. {reason}"
        log.error("%s", summary)
        entry = {
            "version": 1,
            "time": time.time(),
            "method": taped.method,
            "path": taped.path,
            "reason": reason,
            "nearest": nearest and nearest.number,
            "difference": found and asdict(found),
            "request": codec.loads(taped.body),
        }
        try:
            with self._journal.open("ab") as journal:
                journal.write(codec.dumps(entry) + b"\n")
        except OSError as error:
            log.warning("Cannot write %s: %s.", self._journal, error.strerror)
        sides = f" Recorded: {found.recorded} Asked: {found.asked}" if found else ""
        return ChaptersError(summary + sides, code="tape_miss")
