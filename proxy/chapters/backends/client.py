"""The HTTP client for a model server. Every call to one goes through here, so this is where keys are swapped."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import httpx

from chapters import codec
from chapters.backends.transport import PooledTransport
from chapters.dialects.base import server_error
from chapters.errors import ChaptersError, NoAnswerError, ServerError
from chapters.headers import KEY_HEADERS, Headers, bearer, holds_key

Transport = httpx.AsyncBaseTransport

# What a request's `extensions` tell a transport, such as a tape.
OPTIONAL = "chapters.optional"  # the call is the proxy's own idea, and nothing depends on its answer
WITHHELD = "chapters.withheld"  # the harness's headers that are not sent; a tape must know those keys to leave them out
FAILED = "chapters.failed"  # reading stopped at an error in the body, and not because the harness hung up

CUT_SHORT = "The model server closed the connection before its answer was complete."


@dataclass(frozen=True)
class Reply:
    """A server's response, whose body is still arriving."""

    status: int
    headers: Headers
    chunks: AsyncIterator[bytes]

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks])

    async def error(self) -> ServerError:
        """The failure that a response with an error status reports."""
        body = await self.read()
        try:
            error = server_error(codec.loads(body), self.status)
        except ValueError:
            error = server_error(body.decode(errors="replace").strip(), self.status)
        error.headers = self.headers  # such as Retry-After
        return error


_url = lru_cache(maxsize=64)(httpx.URL)  # parsing one takes longer than building the rest of a request


class Client:
    """Calls to the server at `root`.

    The proxy's own key opens the whole archive, so it is never sent. `server_key` replaces any other.
    Requests go straight to the transport: a relay wants none of the cookies, redirects, default headers, timeouts
    and proxy variables that `httpx.AsyncClient` would add.
    """

    def __init__(
        self, root: str, transport: Transport | None = None, proxy_key: str = "", server_key: str = ""
    ) -> None:
        self.root = str(httpx.URL(root)).rstrip("/")
        self._transport = transport or PooledTransport()
        self._proxy_key = proxy_key
        self._server_key = server_key

    @asynccontextmanager
    async def open(
        self, method: str, path: str, headers: Headers = (), body: bytes = b"", optional: bool = False
    ) -> AsyncIterator[Reply]:
        """Send a request. Leaving before the reply has been read hangs up, which makes the server stop generating."""
        request = self._request(method, path, headers, body, optional)
        try:
            response = await self._transport.handle_async_request(request)
        except httpx.TransportError as error:
            raise unreachable(request, error) from error
        try:
            yield Reply(response.status_code, response.headers.raw, response.aiter_bytes())
        except httpx.RequestError as error:
            raise NoAnswerError(CUT_SHORT) from error
        except ServerError:
            request.extensions[FAILED] = True
            raise
        finally:
            await response.aclose()

    async def json(
        self, method: str, path: str, headers: Headers = (), body: bytes = b"", optional: bool = False
    ) -> Any:
        """The decoded answer to a request. Any status but 200 raises ServerError."""
        async with self.open(method, path, headers, body, optional) as reply:
            if reply.status != 200:
                raise await reply.error()
            try:
                return codec.loads(await reply.read())
            except ValueError as error:
                raise ServerError(f"The model server's answer to {path} is not JSON.", 404) from error

    async def close(self) -> None:
        await self._transport.aclose()

    def _request(self, method: str, path: str, headers: Headers, body: bytes, optional: bool) -> httpx.Request:
        withheld = [header for header in headers if self._withholds(*header)]
        sent = [*(header for header in headers if header not in withheld), *bearer(self._server_key)]
        extensions = {OPTIONAL: optional, WITHHELD: withheld}
        try:
            return httpx.Request(method, _url(self.root + path), headers=sent, content=body, extensions=extensions)
        except httpx.InvalidURL as error:
            raise ChaptersError(f"That path cannot be sent to the model server: {error}") from error

    def _withholds(self, name: bytes, value: bytes) -> bool:
        if self._server_key:
            return name in KEY_HEADERS
        return bool(self._proxy_key) and holds_key(name, value, self._proxy_key)


def unreachable(request: httpx.Request, error: httpx.TransportError) -> ServerError:
    """The error for a request that got no response at all."""
    where = f"Cannot reach the model server at {request.url.scheme}://{request.url.netloc.decode()}"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):  # nothing was sent, so it can quote nothing
        return NoAnswerError(f"{where}: {error}")
    return NoAnswerError(where, str(error))
