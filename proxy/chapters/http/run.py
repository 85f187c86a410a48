"""Starting and stopping the proxy."""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from chapters.backends.model import Backend
from chapters.backends.tokenizer import load_tokenizer
from chapters.backends.transport import Transport
from chapters.engine.idle import Idle
from chapters.engine.intake import Intake
from chapters.engine.services import Services
from chapters.errors import ChaptersError, whereabouts
from chapters.http import guards
from chapters.http.app import create_app
from chapters.settings import Settings
from chapters.store.database import Store
from chapters.store.views import Views
from chapters.tapes import transport_for
from chapters.usage.ledger import Ledger

log = logging.getLogger(__name__)

_LONGEST_GOODBYE = 3600  # seconds that a reply under way may take to finish; a second signal ends it at once


def serve(settings: Settings) -> None:
    """Run until interrupted."""
    sys.setswitchinterval(0.001)  # so that a thread busy with a huge message holds up a stream only this long
    for library in ("aiohttp.server", "asyncio"):
        logging.getLogger(library).addFilter(_without_quotations)
    if sys.platform == "win32":
        asyncio.run(_serve(settings))
    else:
        import uvloop

        uvloop.run(_serve(settings))


@asynccontextmanager
async def running(settings: Settings, transport: Transport) -> AsyncIterator[str]:
    """A proxy in this event loop, as its address. It closes `transport` when it stops."""
    try:
        guards.require_key_off_loopback(settings)
        guards.refuse_own_address(settings)
        store = Store(settings.store_path)
        tokenizer = load_tokenizer(settings.tokenizer) if settings.tokenizer else None
        keyed = settings.key or settings.upstream_key
        backend = Backend(guards.KeyKeeper(transport, settings) if keyed else transport, settings, tokenizer)
        services = Services(settings, store, Intake(store), Views(store), backend, Ledger(store), Idle())
        runner = web.AppRunner(
            create_app(services),
            handler_cancellation=True,
            auto_decompress=False,  # `read_body` does that, off the event loop
            access_log=None,
            shutdown_timeout=_LONGEST_GOODBYE,
        )
        await runner.setup()
        try:
            yield await _listen(runner, settings)
        finally:
            await runner.cleanup()
            await services.idle.close()
    finally:
        await transport.close()


async def _serve(settings: Settings) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        loop.call_soon_threadsafe(stop.set)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    async with running(settings, transport_for(settings)) as address:
        log.info(
            "Set the harness's base URL to %s/v1 | server %s | store %s",
            address,
            settings.server_root,
            settings.store_path,
        )
        await stop.wait()
        log.info("Stopping once the replies under way have finished.")


def _without_quotations(record: logging.LogRecord) -> bool:
    """aiohttp's errors quote the line that it could not parse, and asyncio's the arguments of what failed."""
    if record.exc_info and (error := record.exc_info[1]):
        record.msg, record.args, record.exc_info = "%s: %s", (record.name, whereabouts(error)), None
    return True


async def _listen(runner: web.AppRunner, settings: Settings) -> str:
    try:
        await web.TCPSite(runner, settings.host, settings.port).start()
    except OSError as error:
        raise ChaptersError(
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. Try --port."
        ) from error
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    return f"http://{host}:{runner.addresses[0][1]}"
