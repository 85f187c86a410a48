"""Whether the proxy is up, what it has done since it started, and what it is doing now."""

import time

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from chapters import codec
from chapters.codec import Json
from chapters.http.routing import engine_of
from chapters.usage import live
from chapters.usage.record import Record

METRICS_PATH = "/metrics"
STATE_FORMAT = 1


async def _health(_: Request) -> Response:
    """Asks neither the model server nor the store, since restarting the proxy would mend neither."""
    return JSONResponse(live.HEALTHY)


async def _metrics(request: Request) -> Response:
    return Response(generate_latest(engine_of(request).ledger.metrics.registry), media_type=CONTENT_TYPE_LATEST)


async def _state(request: Request) -> Response:
    engine = engine_of(request)
    settings, ledger, failing = engine.settings, engine.ledger, engine.ledger.failing
    state = {
        "version": STATE_FORMAT,
        "started": ledger.started,
        "mode": "shadow" if settings.shadow else "replay" if settings.replay else "proxy",
        "upstream": settings.server_root,
        "store": str(settings.store_path),
        "models": [
            {"name": name, "server": known.server.name, "window": known.window}
            for name, known in engine.backend.known.items()
        ],
        "totals": ledger.metrics.totals(),
        "failing": failing and {"status": failing.status, "reason": failing.failure},
        "live": [_under_way(record) for record in list(ledger.live.values())],
    }
    return Response(codec.dumps(state), media_type="application/json")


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


OPEN_ROUTES = [Route(live.HEALTH_PATH, _health)]
ROUTES = [Route(METRICS_PATH, _metrics), Route(live.STATE_PATH, _state)]
