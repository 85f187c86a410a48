from aiohttp import web

from proxy.server.intake import Arrival
from proxy.server.passthrough import pass_through
from proxy.server.services import Services


async def shadow(
    services: Services, arrival: Arrival, request: web.Request, path: str, began: float
) -> web.StreamResponse:
    return await pass_through(request, path, services.backend.transport)
