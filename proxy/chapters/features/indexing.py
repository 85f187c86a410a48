"""Keeping the search index up to date, in the gaps between requests."""

import asyncio
import logging
import time

from chapters.engine.engine import Engine
from chapters.engine.hooks import Addon
from chapters.errors import reportable
from chapters.search import index

log = logging.getLogger(__name__)

_PAUSE = 1.0  # seconds between steps while requests keep coming, and between looks for new messages
_QUIET = 0.25  # seconds without a request after which steps follow each other at once
_AFTER_FAILURE = 60.0


class Indexing(Addon):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_PAUSE)
            try:
                await self._catch_up()
            except Exception as error:
                log.warning("The search index is falling behind. %s", reportable(error))
                await asyncio.sleep(_AFTER_FAILURE)

    async def _catch_up(self) -> None:
        idle, steps = self._engine.idle, index.steps(self._engine.store)
        while await asyncio.to_thread(next, steps, 0):
            if idle.requests or time.monotonic() - idle.since < _QUIET:
                await asyncio.sleep(_PAUSE)
