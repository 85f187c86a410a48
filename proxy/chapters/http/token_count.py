"""Messages' `count_tokens`, answered with the size of the view that the same request would be sent as."""

import asyncio
import time

from aiohttp import web

from chapters.dialects import DIALECTS
from chapters.engine.exchange import arrive
from chapters.engine.hidden import hidden_tools
from chapters.engine.services import SERVICES
from chapters.engine.session import Fitter
from chapters.http.body import read_body
from chapters.http.headers import onward
from chapters.http.passthrough import pass_through
from chapters.http.routing import scope_of, server_path
from chapters.usage.record import Record
from chapters.window.view import View


def setup(app: web.Application) -> None:
    if not app[SERVICES].settings.shadow:  # there the server gets the whole history, so its own count is the true one
        app.router.add_post("/{base:(?:p/[^/]*/)?(?:v1/)*}messages/count_tokens", _count)


async def _count(request: web.Request) -> web.StreamResponse:
    """The view is decided and thrown away. What is counted may never be sent, and must not become a branch."""
    services, dialect = request.app[SERVICES], DIALECTS["messages"]
    scope, body = scope_of(request, dialect), await read_body(request)
    async with services.idle.request(scope):
        arrival, stored = await asyncio.to_thread(arrive, services, dialect, scope, body, keep=False)
        if arrival is None:
            return await pass_through(request, server_path(request), services.backend.transport)
        model = await services.backend.model(arrival.request.model, onward(request.headers))
        view, record = stored or View(arrival.request.header), Record(arrival.history, model.name, time.monotonic())
        fitter = Fitter(services, arrival, model, hidden_tools(arrival, services.settings), view, record)
        await fitter.admit()
        await fitter.measure(exactly=True)
    return web.json_response({"input_tokens": fitter.size.tokens})
