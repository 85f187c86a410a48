"""Removing old conversations in the background, when `prune_after` is set."""

import asyncio
import logging
import threading
import time

from chapters import ages
from chapters.engine.engine import Engine
from chapters.engine.hooks import Addon
from chapters.errors import reportable
from chapters.features.forgetting import Forgetting
from chapters.store import catalog

log = logging.getLogger(__name__)

_EVERY = 3600  # seconds


class Pruning(Addon):
    def __init__(self, engine: Engine) -> None:
        self._store = engine.store
        self._settings = engine.settings

    async def run(self) -> None:
        age, stop = ages.seconds(self._settings.prune_after), threading.Event()
        try:
            while age:
                try:
                    await asyncio.to_thread(self._prune, time.time() - age, stop)
                except Exception as error:
                    log.warning("Pruning failed, and will be tried again in an hour. %s", reportable(error))
                await asyncio.sleep(_EVERY)
        finally:
            stop.set()  # cancelling the task does not end its thread

    def _prune(self, moment: float, stop: threading.Event) -> None:
        old = catalog.prunable(self._store, moment, self._settings.project)
        if old:
            removed = Forgetting(self._store, is_busy=True, idle_since=moment, stop=stop).run(old)
            facts = self._settings.prune_after, len(removed.conversations), removed.messages
            log.info("Pruned what was idle for %s | conversations %d | messages %d", *facts)
