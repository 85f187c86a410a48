"""A scripted model and a real proxy in this process, where a restart is cheap and the product can be patched."""

import asyncio
import threading
from contextlib import AsyncExitStack
from pathlib import Path

from chapters.http.run import running
from chapters.settings import Settings
from tests.support.model import ModelServer


class Witness(ModelServer):
    """Notes which files the store held at the moment that each prompt arrived."""

    store: Path

    async def generate(self, visit, body):
        visit.files = [path.name for path in self.store.glob("[ac]*/*/*")]
        return await super().generate(visit, body)


class Stage:
    def __init__(self, store: Path, flavour: str, window: int, **settings) -> None:
        self.store, self._settings = store, settings
        self.model = Witness(window, flavour, fragment=400).start()
        self.model.store = store
        self._loop, self._stack = asyncio.new_event_loop(), AsyncExitStack()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = ""
        self.restart()

    def restart(self) -> None:
        self._wait(self._stack.aclose())
        window = self.model.window if self.model.flavour == "plain" else None  # which such a server does not tell
        settings = Settings(upstream=self.model.url, port=0, store=str(self.store), window=window, **self._settings)

        async def start() -> str:
            return (await self._stack.enter_async_context(running(settings))).address

        self.url = self._wait(start())

    def close(self) -> None:
        self._wait(self._stack.aclose())
        self._wait(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self.model.stop()

    def _wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()
