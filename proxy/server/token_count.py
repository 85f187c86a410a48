"""Messages' `count_tokens`, answered with the size of the view that the same request would be sent as."""

import asyncio
import time

from aiohttp import web

from proxy.dialects import DIALECTS
from proxy.server.body import read_body
from proxy.server.exchange import arrive
from proxy.server.fitting import Fitter
from proxy.server.headers import onward
from proxy.server.hidden import hidden_tools
from proxy.server.passthrough import pass_through
from proxy.server.routing import scope_of, server_path
from proxy.server.services import SERVICES
from proxy.usage.record import Record
from proxy.window.view import View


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
