"""Running the app under uvicorn."""

import asyncio
import gc
import logging
import signal
import socket
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

import uvicorn
from starlette.types import ASGIApp

from chapters.backends.client import Transport
from chapters.errors import ChaptersError, StoreError, whereabouts
from chapters.http import guards
from chapters.http.app import app_for
from chapters.http.writer import CutShortError
from chapters.settings import Settings
from chapters.tapes.deck import Deck
from chapters.tapes.serving import with_scratch_store
from chapters.usage import live

log = logging.getLogger(__name__)

_LONGEST_GOODBYE = 3600  # seconds that a reply under way may take to finish; a second signal ends it at once
_KEEP_ALIVE = 3600  # seconds; a harness that reuses a socket just as it is closed would lose that request


@dataclass(frozen=True)
class Running:
    """A proxy that is listening. `link` signs one browser in to its dashboard."""

    address: str
    link: str


def serve(settings: Settings) -> None:
    """Run until interrupted."""
    settings = with_scratch_store(settings)
    sys.setswitchinterval(0.001)  # so that a thread busy with a huge message holds up a stream only this long
    for library in ("uvicorn.error", "asyncio"):
        logging.getLogger(library).addFilter(_without_quotations)
    if sys.platform == "win32":
        asyncio.run(_serve(settings))
    else:
        import uvloop

        uvloop.run(_serve(settings))


@asynccontextmanager
async def running(
    settings: Settings, transport: Transport | None = None, deck: Deck | None = None
) -> AsyncIterator[Running]:
    """A proxy in this event loop. It closes `transport` when it stops."""
    guards.require_key_off_loopback(settings)
    guards.refuse_own_address(settings)
    app = app_for(settings, transport, deck)
    # The lifespan is entered here and not by uvicorn, which would only log a failure such as a tape's misses.
    async with app.router.lifespan_context(app):
        with _listen(settings) as listener:
            address = live.address_of(settings.host, listener.getsockname()[1])
            with suppress(StoreError):  # a store that cannot be written does not stop the proxy
                await asyncio.to_thread(live.announce, app.state.engine.store, address)
            if settings.record:  # only now, so that a proxy which cannot listen leaves the tape alone
                await asyncio.to_thread(app.state.tape.deck.begin)
            async with serving(app, listener):
                yield Running(address, app.state.access.token.link(address))


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Answer on a socket that is listening. Leaving waits for the replies under way."""
    server = _Server(_config(app))
    task = asyncio.create_task(server.serve([listener]))
    try:
        yield
    finally:
        server.stop.set()
        await task


class _Server(uvicorn.Server):
    """A uvicorn server that leaves signals to its owner, and sleeps until `stop` is set."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stop = asyncio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield

    async def main_loop(self) -> None:
        await self.stop.wait()


def _config(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        timeout_keep_alive=_KEEP_ALIVE,
        timeout_graceful_shutdown=_LONGEST_GOODBYE,
    )


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]
        raise ChaptersError(f"Cannot listen on {settings.host}:{settings.port}: {reason}. Try --port.") from error


async def _serve(settings: Settings) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    async with running(settings) as proxy:
        where = settings.server_root, settings.store_path
        log.info("Set the harness's base URL to %s/v1 | server %s | store %s", proxy.address, *where)
        # Only to a terminal: other people read files and journals.
        log.info("Dashboard: %s", proxy.link if sys.stderr.isatty() else "`chapters dashboard` prints a link to it.")
        gc.freeze()  # the modules are here to stay, and the collector need not go through them again
        await stop.wait()
        log.info("Stopping once the replies under way have finished.")


def _without_quotations(record: logging.LogRecord) -> bool:
    """A log filter that drops an exception's message, which may quote a conversation or a key."""
    error = record.exc_info[1] if record.exc_info else None
    if error:
        cause = error.__cause__ if isinstance(error, CutShortError) else whereabouts(error)
        record.msg, record.args, record.exc_info = "%s: %s", (record.name, cause), None
    return True
