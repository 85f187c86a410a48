"""The ASGI app, put together from the engine, its addons and the routes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.routing import Match, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from chapters.backends.client import Transport
from chapters.backends.transport import PooledTransport
from chapters.engine.engine import Engine
from chapters.errors import reportable
from chapters.features.addons import addons_for
from chapters.http import dashboard, guards, reports, signin, steering
from chapters.http.dashboard import api
from chapters.http.failures import error_response, logged_response
from chapters.http.relay import ModelRoutes
from chapters.http.routing import engine_of, path_of
from chapters.http.taping import TapedRoutes
from chapters.http.writer import CutShortError
from chapters.settings import Settings, validated
from chapters.store import erasure
from chapters.tapes import serving
from chapters.tapes.deck import Deck

# These hold nothing of any conversation. Every other route under /chapters/ needs the token.
_OPEN_ROUTES = [*dashboard.PAGE_ROUTES, *signin.ROUTES, *reports.OPEN_ROUTES]


def create_app(settings: Settings | None = None, transport: Transport | None = None) -> Starlette:
    """The proxy, to run under any ASGI server or to mount in another app.

    `transport` is an httpx transport that takes the place of the network.
    """
    return app_for(settings or Settings(), transport)


def app_for(settings: Settings, transport: Transport | None, deck: Deck | None = None) -> Starlette:
    """The proxy. A `deck` takes the place of the tape that the settings name."""
    settings = serving.with_scratch_store(validated(settings))
    deck = deck or serving.deck_for(settings)
    tape = TapedRoutes(deck, settings, ModelRoutes()) if deck else None
    engine = Engine(settings, serving.ServerSide(deck, settings, transport or PooledTransport()) if deck else transport)
    erasure.prepare(engine.store)
    engine.addons += addons_for(engine)
    own = [*_OPEN_ROUTES, *reports.ROUTES, *api.ROUTES, *steering.ROUTES]
    routes = [*own, Route("/{path:path}", tape or ModelRoutes())]
    app = Starlette(routes=routes, middleware=[Middleware(_Gate, settings)], lifespan=_lifespan)
    app.state.engine = engine
    app.state.tape = tape
    app.state.access = signin.Access(engine.store)
    return app


@asynccontextmanager
async def _lifespan(app: Starlette) -> AsyncIterator[None]:
    app.state.engine.start()
    try:
        yield
    finally:
        await app.state.engine.stop()
    if app.state.tape:
        app.state.tape.finish()


class _Gate:
    """Middleware that checks who is asking, and gives every failure the shape that the harness's API expects."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._settings = settings
        self._with_cors = CORSMiddleware(
            self._guarded,
            allow_origins=settings.allowed_origins,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=["*"],
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = Request(scope)
        engine_of(request).start()  # an app that is mounted in another gets no lifespan events
        if _is_own(path_of(request)):
            await self._guarded(scope, receive, dashboard.protected(send))
        elif request.headers.get("origin") in self._settings.allowed_origins:
            await self._with_cors(scope, receive, send)  # it answers a preflight, which cannot carry the key
        else:
            await self._guarded(scope, receive, send)

    async def _guarded(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            self._check(request)
            await self._app(scope, receive, send)
        except (ClientDisconnect, ConnectionError):
            return
        except CutShortError:
            raise
        except Exception as error:
            respond = error_response if _is_own(path_of(request)) else logged_response
            await respond(reportable(error), path_of(request))(scope, receive, send)

    def _check(self, request: Request) -> None:
        path = path_of(request)
        if not _is_own(path):
            guards.check_model_route(request, self._settings)
            return
        guards.check_own_route(request, self._settings)
        if path == reports.METRICS_PATH:
            guards.check_key(request, self._settings)
        elif not any(route.matches(request.scope)[0] is Match.FULL for route in _OPEN_ROUTES):
            signin.access_of(request).require(request.scope["headers"])


def _is_own(path: str) -> bool:
    return path in (reports.METRICS_PATH, "/chapters") or path.startswith("/chapters/")
