"""Routes that hold no conversation go to the server and back as they are."""

from collections.abc import Callable

from aiohttp import web

from chapters.backends.transport import Call, Transport
from chapters.errors import ServerError
from chapters.http.body import read_body
from chapters.http.headers import onward

# A page that the server sends would have the dashboard's origin, and so could read the archive.
_SANDBOX = {"content-security-policy": "sandbox"}


async def pass_through(
    request: web.Request, path: str, transport: Transport, watch: Callable[[bytes], None] | None = None
) -> web.StreamResponse:
    """`watch` is shown each piece of the answer."""
    async with transport.open(Call(request.method, path, onward(request.headers), await read_body(request))) as reply:
        response = web.StreamResponse(status=reply.status, headers=onward(reply.headers) | _SANDBOX)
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
