"""Syncing linked projects and enriching chapters and images, in the background.

A sync is a process of its own. Redacting and packing would hold up streams from a thread, git's libraries would stay
in our memory, and a remote that hangs could not be left at once.
"""

import asyncio
import logging
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from chapters import codec
from chapters.engine.engine import Engine
from chapters.engine.hooks import Addon
from chapters.engine.session import Session
from chapters.errors import ChaptersError, StoreError, reportable
from chapters.features import enrichment
from chapters.features.sharing import tables
from chapters.store import chapters, descriptions
from chapters.store.database import Store
from chapters.store.descriptions import Image
from chapters.window.context import Brief

log = logging.getLogger(__name__)

_PAUSE = 1.0  # this and the rest are in seconds
_SETTLED = 3.0  # without a change, or without a request, before work starts
_LONGEST_DELAY = 60.0  # however changes keep coming
_BETWEEN_PULLS = 300.0
_FIRST_RETRY = 5.0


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


class Syncing(Addon):
    """Syncs each linked project when it has changed, and pulls now and then. `pushed` collects those that did."""

    def __init__(self, engine: Engine) -> None:
        self._store = engine.store
        self._schedules: dict[str, Schedule] = {}
        self.pushed: set[str] = set()

    async def run(self) -> None:
        await _repeat(self._sync_what_is_due)

    async def _sync_what_is_due(self) -> None:
        for project, mark in (await asyncio.to_thread(_change_marks, self._store)).items():
            schedule = self._schedules.setdefault(project, Schedule())
            schedule.observe(mark, time.monotonic())
            if time.monotonic() >= schedule.due:
                succeeded = await self._sync(project)
                if not (succeeded or schedule.failures):
                    log.warning("Cannot sync %s, and will keep trying. `chapters link` says why.", project)
                schedule.ran(succeeded, time.monotonic())

    async def _sync(self, project: str) -> bool:
        # -P keeps the working folder, which may be any repository, off the import path.
        words = [
            "-P",
            "-m",
            "chapters",
            "sync",
            "--json",
            f"--project={project}",
            f"--store={self._store.root}",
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
            self.pushed.add(project)
        return process.returncode == 0


class Enriching(Addon):
    """Has a model label chapters and describe images while the proxy is idle: all, or the projects' in `pushed`."""

    def __init__(self, engine: Engine, pushed: set[str]) -> None:
        self._engine = engine
        self._pushed = pushed

    async def run(self) -> None:
        settings = self._engine.settings
        if settings.enrich != "off" and not (settings.replay and enrichment.shares_server(settings)):
            await _repeat(self._enrich_if_idle)

    def brief(self, brief: Brief, session: Session) -> Brief:
        """Descriptions enter a view only at a continuation, which loses the cache anyway."""
        with suppress(StoreError):
            return replace(brief, captions=descriptions.captions_along(self._engine.store, session.history))
        return brief

    async def _enrich_if_idle(self) -> None:
        store, settings, idle = self._engine.store, self._engine.settings, self._engine.idle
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

    async def _attempt(self, chosen: list[str | Image]) -> bool:
        finished = False

        async def job() -> None:
            nonlocal finished
            async with enrichment.enricher(self._engine.store, self._engine.settings) as model:
                for subject in chosen:
                    await model.enrich(subject)
            finished = True

        task = self._engine.idle.attempt(job)
        if task:
            await asyncio.wait([task])
            if not (finished or task.cancelled()):  # the server is down, or refuses us
                await asyncio.sleep(_BETWEEN_PULLS)
        return finished


def _change_marks(store: Store) -> dict[str, object]:
    """For each linked project, a cheap value that is different whenever there may be something to push."""
    marks = tables.change_marks(store)
    return {project: (mark, chapters.revision(store)) for project, mark in marks.items()}


async def _repeat(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(_PAUSE)
        try:
            await job()
        except (ChaptersError, OSError) as error:
            log.warning("Background work failed. %s", reportable(error))
            await asyncio.sleep(_LONGEST_DELAY)
