"""Keeps the search index up to date, in the gaps between requests."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from aiohttp import web

from chapters.engine.services import SERVICES, Services
from chapters.errors import StoreError
from chapters.search import index

log = logging.getLogger(__name__)

_PAUSE = 1.0  # seconds between steps while requests keep coming, and between looks for new messages
_QUIET = 0.25  # seconds without a request after which steps follow each other at once
_AFTER_FAILURE = 60.0


def setup(app: web.Application) -> None:
    app.cleanup_ctx.append(_running)


async def _running(app: web.Application) -> AsyncIterator[None]:
    task = asyncio.create_task(_keep_up(app[SERVICES]))
    yield
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task


async def _keep_up(services: Services) -> None:
    idle = services.idle
    while True:
        await asyncio.sleep(_PAUSE)
        steps = index.steps(services.store)
        try:
            while await asyncio.to_thread(next, steps, 0):
                if idle.requests or time.monotonic() - idle.since < _QUIET:
                    await asyncio.sleep(_PAUSE)
        except StoreError as error:
            log.warning("The search index is falling behind. %s", error)
            await asyncio.sleep(_AFTER_FAILURE)
