"""The ASGI app, put together from the engine, its addons and the routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from chapters import codec
from chapters.backends.client import Transport
from chapters.dialects import DIALECTS
from chapters.engine.engine import Engine
from chapters.errors import ChaptersError, reportable
from chapters.features.addons import addons_for
from chapters.headers import end_to_end
from chapters.http import dashboard, guards, reports, steering
from chapters.http.relay import ModelRoutes
from chapters.http.routing import dialect_of, engine_of, path_of
from chapters.http.writer import CutShortError
from chapters.settings import Settings, validated
from chapters.tapes import transport_for


def create_app(settings: Settings | None = None, transport: Transport | None = None) -> Starlette:
    """The proxy, to run under any ASGI server or to mount in another app.

    `transport` is an httpx transport that takes the place of the network, or of the tape that the settings name.
    """
    settings = validated(settings or Settings())
    engine = Engine(settings, transport or transport_for(settings))
    engine.addons += addons_for(engine)
    routes = [*reports.ROUTES, *dashboard.ROUTES, *steering.ROUTES, Route("/{path:path}", ModelRoutes())]
    app = Starlette(routes=routes, middleware=[Middleware(_Gate)], lifespan=_lifespan)
    app.state.engine = engine
    return app


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    app.state.engine.start()
    try:
        yield
    finally:
        await app.state.engine.stop()


class _Gate:
    """Middleware that checks who is asking, and gives every failure the shape that the harness's API expects."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        engine, path = engine_of(request), path_of(request)
        engine.start()  # an app that is mounted in another gets no lifespan events
        send = dashboard.protected(send) if path.startswith("/chapters/") else send
        try:
            guards.check(request, engine.settings.key)
            await self._app(scope, receive, send)
        except (ClientDisconnect, ConnectionError):
            return
        except CutShortError:
            raise
        except Exception as error:
            await _error_response(reportable(error), path)(scope, receive, send)


def _error_response(error: ChaptersError, path: str) -> Response:
    dialect = dialect_of(path.removesuffix("/count_tokens")) or DIALECTS["chat"]
    challenge = {"www-authenticate": 'Basic realm="chapters"'} if error.code == "invalid_api_key" else {}
    response = Response(codec.dumps(dialect.error(error)), error.status, challenge, "application/json")
    response.raw_headers += [header for header in end_to_end(error.headers) if header[0] != b"content-type"]
    return response
