"""Syncing linked projects and enriching chapters, in the background.

A sync is a process of its own. Redacting and packing would hold up streams from a thread, git's libraries would stay
in our memory, and a remote that hangs could not be left at once.
"""

import asyncio
import logging
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

from chapters import codec
from chapters.engine.services import SERVICES, Services
from chapters.errors import ChaptersError, reportable
from chapters.features import enrichment

log = logging.getLogger(__name__)

_PAUSE = 1.0  # this and the rest are in seconds
_SETTLED = 3.0  # without a change, or without a request, before work starts
_LONGEST_DELAY = 60.0  # however changes keep coming
_BETWEEN_PULLS = 300.0
_FIRST_RETRY = 5.0

# Cheap, and different whenever there may be something to push.
_CHANGES = """SELECT project, url, owners, (SELECT count(*) || ' ' || coalesce(max(rowid), 0) FROM chapters),
    (SELECT max(rowid) FROM enrichments), (SELECT total(approved) FROM rules),
    (SELECT group_concat(spelling || topic) FROM merges WHERE origin = '') FROM remotes"""


@dataclass
class Schedule:
    """When one project is next synced."""

    due: float = 0.0
    mark: object = None
    changed: float | None = None
    failures: int = 0

    def observe(self, mark: object, now: float) -> None:
        if self.mark not in (None, mark) and not self.failures:
            self.changed = self.changed or now
            self.due = min(now + _SETTLED, self.changed + _LONGEST_DELAY)
        self.mark = mark

    def ran(self, succeeded: bool, now: float) -> None:
        self.failures = 0 if succeeded else min(self.failures + 1, 20)
        self.changed = None
        self.due = now + (_BETWEEN_PULLS if succeeded else min(_FIRST_RETRY * 2 ** (self.failures - 1), _BETWEEN_PULLS))


class _Background:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._schedules: dict[str, Schedule] = {}
        self._pushed: set[str] = set()

    async def share(self) -> None:
        for project, *mark in await asyncio.to_thread(self._services.store.all, _CHANGES):
            schedule = self._schedules.setdefault(project, Schedule())
            schedule.observe(mark, time.monotonic())
            if time.monotonic() >= schedule.due:
                succeeded = await self._sync(project)
                if not (succeeded or schedule.failures):
                    log.warning("Cannot sync %s, and will keep trying. `chapters link` says why.", project)
                schedule.ran(succeeded, time.monotonic())

    async def enrich(self) -> None:
        store, settings, idle = self._services.store, self._services.settings, self._services.idle
        if idle.requests or time.monotonic() - idle.since < _SETTLED:
            return
        quiet_since = idle.since
        if await asyncio.to_thread(enrichment.endangers_cache, store, settings):
            return
        for project in [""] if settings.enrich == "idle" else list(self._pushed):
            chosen = await asyncio.to_thread(enrichment.waiting, store, project)
            if chosen and (idle.since != quiet_since or not await self._attempt(chosen)):
                return
            self._pushed.discard(project)
        await asyncio.sleep(_SETTLED)

    async def _attempt(self, chosen: list[str]) -> bool:
        finished = False

        async def job() -> None:
            nonlocal finished
            async with enrichment.enricher(self._services.store, self._services.settings) as model:
                for chapter in chosen:
                    await model.enrich(chapter)
            finished = True

        if task := self._services.idle.attempt(job):
            await asyncio.wait([task])
            if not (finished or task.cancelled()):  # the server is down, or refuses us
                await asyncio.sleep(_BETWEEN_PULLS)
        return finished

    async def _sync(self, project: str) -> bool:
        # -P keeps the working folder, which may be any repository, off the import path.
        words = [
            "-P",
            "-m",
            "chapters",
            "sync",
            "--json",
            f"--project={project}",
            f"--store={self._services.store.root}",
        ]
        process = await asyncio.create_subprocess_exec(
            sys.executable, *words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        try:
            report, _ = await process.communicate()
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        if process.returncode == 0 and any(done["pushed"] for done in codec.loads(report)):
            self._pushed.add(project)
        return process.returncode == 0


def setup(app: web.Application) -> None:
    app.cleanup_ctx.append(_running)


async def _running(app: web.Application) -> AsyncIterator[None]:
    settings, background = app[SERVICES].settings, _Background(app[SERVICES])
    enriches = settings.enrich != "off" and not (settings.replay and enrichment.shares_server(settings))
    jobs = [background.share, background.enrich] if enriches else [background.share]
    tasks = [asyncio.create_task(_repeat(job)) for job in jobs]
    yield
    for task in tasks:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def _repeat(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(_PAUSE)
        try:
            await job()
        except (ChaptersError, OSError) as error:
            log.warning("Background work failed. %s", reportable(error))
            await asyncio.sleep(_LONGEST_DELAY)
