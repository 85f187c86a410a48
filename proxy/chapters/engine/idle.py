"""Work that uses the model server while nobody is waiting for it, and gives way the moment somebody is."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from chapters.errors import reportable
from chapters.usage.failure import cause_of

log = logging.getLogger(__name__)

Work = Callable[[], Coroutine[Any, Any, None]]


class Idle:
    def __init__(self) -> None:
        self.requests = 0
        self.since = time.monotonic()
        self._finishing: dict[asyncio.Task[None], object] = {}
        self._optional: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def request(self, scope: object) -> AsyncIterator[None]:
        """Held for as long as a harness is waiting."""
        self.requests += 1
        try:
            for task in self._optional:
                task.cancel()
            unfinished = [task for task, owner in self._finishing.items() if owner == scope]
            if unfinished:
                await asyncio.wait(unfinished)
            yield
        finally:
            self.requests -= 1
            self.since = time.monotonic()

    def finish(self, scope: object, work: Work) -> None:
        """Run a short job that the next request in `scope` must find done, however soon that comes."""
        task = asyncio.create_task(logged(work))
        self._finishing[task] = scope
        task.add_done_callback(self._finishing.pop)

    def attempt(self, work: Work) -> asyncio.Task[None] | None:
        """Run a job unless a request is under way. The next request cancels it."""
        if self.requests:
            return None
        task = asyncio.create_task(logged(work))
        self._optional.add(task)
        task.add_done_callback(self._optional.discard)
        return task

    async def close(self) -> None:
        await asyncio.gather(*self._finishing, return_exceptions=True)  # first, since these may start optional work
        for task in self._optional:
            task.cancel()
        await asyncio.gather(*self._optional, return_exceptions=True)


async def logged(work: Work) -> None:
    """Run background work, whose failure has no request to be reported to."""
    try:
        await work()
    except Exception as error:
        log.warning("Background work failed: %s", cause_of(reportable(error)))
