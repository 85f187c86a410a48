"""`/metrics` and `/chapters/state.json`: what the proxy has done since it started, and what it is doing now."""

import asyncio
import time
from contextlib import suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from chapters.codec import Json
from chapters.engine.services import SERVICES
from chapters.errors import StoreError
from chapters.usage import live
from chapters.usage.record import Record

STATE_FORMAT = 1


def setup(app: web.Application) -> None:
    app.router.add_get("/metrics", _metrics)
    app.router.add_get(live.STATE_PATH, _state)
    app.on_startup.append(_announce)


async def _announce(app: web.Application) -> None:
    services = app[SERVICES]
    with suppress(StoreError):  # a store that cannot be written does not stop the proxy
        await asyncio.to_thread(live.announce, services.store, services.settings)


async def _metrics(request: web.Request) -> web.Response:
    body = generate_latest(request.app[SERVICES].ledger.metrics.registry)
    return web.Response(body=body, headers={"content-type": CONTENT_TYPE_LATEST})


async def _state(request: web.Request) -> web.Response:
    services = request.app[SERVICES]
    settings, ledger = services.settings, services.ledger
    state = {
        "version": STATE_FORMAT,
        "started": ledger.started,
        "mode": "shadow" if settings.shadow else "replay" if settings.replay else "proxy",
        "upstream": settings.server_root,
        "store": str(settings.store_path),
        "models": [
            {"name": name, "server": known.found.kind, "window": known.learned or known.found.window}
            for name, known in services.backend.known.items()
        ],
        "totals": ledger.metrics.totals(),
        "live": [_under_way(record) for record in list(ledger.live.values())],
    }
    return web.json_response(state, headers={"cache-control": "no-store"})


def _under_way(record: Record) -> Json:
    sent = record.sent[-1] if record.sent else None
    progress = sent.round.progress if sent else None
    return {
        "conversation": record.history.conversation,
        "length": len(record.history.messages),
        "model": record.model,
        "seconds": time.monotonic() - record.began,
        "phase": "preparing" if not sent else "generating" if sent.round.started else "prefilling",
        "round": len(record.sent),
        "window": record.window,
        "prompt": progress[1] if progress else (sent and sent.metered) or None,
        "prefilled": progress[0] if progress else None,
    }
