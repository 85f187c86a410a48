"""A transport that answers from a tape."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from pathlib import Path

from chapters import codec
from chapters.backends.transport import Call, Reply, Transport
from chapters.errors import ChaptersError, ServerError
from chapters.tapes import counting, difference
from chapters.tapes.answer import Answer
from chapters.tapes.matching import Library
from chapters.tapes.question import RENDER, TOKENIZE, Question, question_of

log = logging.getLogger(__name__)

_NOTHING_TO_WARM = Answer(200, {"content-type": "application/json"}, chunks=[(0, b'{"prompt":"","tokens":[]}')])


class Player(Transport):
    """What is not on the tape goes to `otherwise`, if there is one, and is a miss if not."""

    def __init__(self, library: Library, journal: Path, paced: bool, otherwise: Transport | None) -> None:
        self._library = library
        self._journal = journal
        self._paced = paced
        self._otherwise = otherwise
        self._misses = 0

    @asynccontextmanager
    async def open(self, call: Call) -> AsyncIterator[Reply]:
        if call.optional:
            if call.path not in (RENDER, TOKENIZE):
                raise ServerError("A tape does no background work.", 503)
            yield await self._play(_NOTHING_TO_WARM)
            return
        question = await asyncio.to_thread(lambda: self._library.masks(question_of(call)))
        if exchange := self._library.take(question):
            yield await self._play(counting.expanded(question, exchange.answer))
        elif self._otherwise:
            async with self._otherwise.open(call) as reply:
                yield reply
        elif question.is_count:  # the proxy estimates instead, and the request that follows shows whether it mattered
            log.warning("The tape has no answer to this %s.", question.route)
            raise ServerError(f"The tape has no answer to this {question.route}.", 400)
        else:
            self._misses += 1
            raise await asyncio.to_thread(self._miss, question)

    async def close(self) -> None:
        if self._otherwise:
            await self._otherwise.close()
        if self._misses:
            requests = "1 request was" if self._misses == 1 else f"{self._misses:,} requests were"
            raise ChaptersError(f"{requests} not on the tape. See {self._journal}.")

    async def _play(self, answer: Answer) -> Reply:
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
        return Reply(answer.status, answer.headers, chunks())

    def _miss(self, question: Question) -> ChaptersError:
        """Status 400 is the one that harnesses do not retry. The log names the place, and never the text."""
        nearest = self._library.nearest(question)
        found = nearest and difference.between(nearest.question, question)
        if not nearest:
            reason = "The tape is empty."
        elif not found:
            reason = f"It is exchange {nearest.number}, which has been played as often as it was recorded."
        else:
            reason = f"The nearest is exchange {nearest.number}, which first differs at {found.place}."
        summary = f"Tape miss: this {question.method} {question.route} is not on the tape. {reason}"
        log.error("%s", summary)
        entry = {
            "version": 1,
            "time": time.time(),
            "method": question.method,
            "path": question.path,
            "reason": reason,
            "nearest": nearest and nearest.number,
            "difference": found and asdict(found),
            "request": codec.loads(question.body),
        }
        try:
            with self._journal.open("ab") as journal:
                journal.write(codec.dumps(entry) + b"\n")
        except OSError as error:
            log.warning("Cannot write %s: %s.", self._journal, error.strerror)
        sides = f" Recorded: {found.recorded} Asked: {found.asked}" if found else ""
        return ChaptersError(summary + sides, code="tape_miss")
