"""Routes that hold no conversation go to the server and back as they are."""

from collections.abc import Callable

from aiohttp import web

from proxy.backends.transport import Call, Transport
from proxy.errors import ServerError
from proxy.server.headers import onward


async def pass_through(
    request: web.Request, path: str, transport: Transport, watch: Callable[[bytes], None] | None = None
) -> web.StreamResponse:
    """`watch` is shown each piece of the answer."""
    async with transport.open(Call(request.method, path, onward(request.headers), await request.read())) as reply:
        response = web.StreamResponse(status=reply.status, headers=onward(reply.headers))
        await response.prepare(request)
        try:
            async for chunk in reply.chunks:
                await response.write(chunk)
                if watch:
                    watch(chunk)
        except ServerError:
            if request.transport:
                request.transport.close()  # with no last chunk, so that the client sees that it was cut short
        return response
