"""The routes: the proxy's own, those that hold a conversation, and the rest."""

import asyncio
import time

from aiohttp import web
from aiohttp.typedefs import Handler

from chapters import codec
from chapters.conversation.commands import unanswered_command
from chapters.dialects import DIALECTS
from chapters.engine.exchange import Exchange, arrive
from chapters.engine.services import SERVICES, Services
from chapters.engine.shadow import shadow
from chapters.errors import ChaptersError, reportable
from chapters.features import indexing
from chapters.features.sharing import background as sharing
from chapters.http import dashboard, guards, reports, steering, token_count
from chapters.http.body import LARGEST_BODY, read_body
from chapters.http.headers import onward
from chapters.http.passthrough import pass_through
from chapters.http.routing import dialect_of, scope_of, server_path
from chapters.http.writer import ResponseWriter


def create_app(services: Services) -> web.Application:
    app = web.Application(middlewares=[_guarded], client_max_size=LARGEST_BODY)
    app[SERVICES] = services
    for feature in (reports, dashboard, token_count, indexing, sharing, steering):
        feature.setup(app)
    app.router.add_route("*", "/{path:.*}", _proxy)
    return app


@web.middleware
async def _guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Checks who is asking, and gives every failure the shape that the harness's API expects."""
    try:
        guards.check(request, request.app[SERVICES].settings.key)
        return await handler(request)
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as caught:
        error = reportable(caught)
    dialect = dialect_of(request.path.removesuffix("/count_tokens")) or DIALECTS["chat"]
    challenge = {"www-authenticate": 'Basic realm="chapters"'} if error.code == "invalid_api_key" else {}
    headers = onward(error.headers) | challenge | {"content-type": "application/json"}
    return web.Response(body=codec.dumps(dialect.error(error)), status=error.status, headers=headers)


async def _proxy(request: web.Request) -> web.StreamResponse:
    services = request.app[SERVICES]
    path = server_path(request)
    if path.startswith("/chapters/"):
        raise ChaptersError("The proxy has no such page.", 404)
    dialect = dialect_of(request.path) if request.method == "POST" else None
    if dialect is None:
        return await pass_through(request, path, services.backend.transport)

    body, began = await read_body(request), time.monotonic()
    scope = scope_of(request, dialect)
    async with services.idle.request(scope):
        try:
            arrival, view = await asyncio.to_thread(arrive, services, dialect, scope, body)
        except ChaptersError:
            if not services.settings.shadow:  # which only watches, and so refuses nothing that it cannot read
                raise
            arrival = view = None
        if arrival is None:
            return await pass_through(request, path, services.backend.transport)
        path = dialect.path + "".join(path.partition("?")[1:])
        if services.settings.shadow:
            return await shadow(services, arrival, request, path, began)
        outlet, headers = ResponseWriter(request), onward(request.headers)
        if (line := unanswered_command(arrival.history.messages)) is not None:
            return await steering.answer_command(services, arrival, view, line, outlet, headers)
        return await Exchange(services, arrival, view, outlet, began).run(path, headers)
