"""The httpx transport that carries bytes to a model server.

It runs on aiohttp's connection pool, which costs less for each streamed chunk than httpx's own
(docs/performance.md). A request is sent once: a server that read it and then hung up may have acted on it.
"""

from collections.abc import AsyncIterator

import aiohttp
import httpx
from yarl import URL

_CONNECT_SECONDS = 10  # the only timeout, since a prefill can be silent for an hour
_IDLE_SECONDS = 4  # servers drop idle sockets at 5


class PooledTransport(httpx.AsyncBaseTransport):
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None  # made on first use, since it belongs to an event loop

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self._session = self._session or _new_session()
        try:
            response = await self._session.request(
                request.method,
                URL(str(request.url), encoded=True),
                headers=request.headers.multi_items(),
                data=request.content or None,
                allow_redirects=False,
            )
        except aiohttp.ClientConnectorError as error:
            raise httpx.ConnectError(str(error)) from error
        except TimeoutError as error:
            raise httpx.ConnectTimeout(f"no connection within {_CONNECT_SECONDS} seconds") from error
        except aiohttp.ClientError as error:
            raise httpx.RemoteProtocolError(str(error) or type(error).__name__) from error
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            while chunk := await self._response.content.readany():
                yield chunk
        except aiohttp.ClientError as error:
            raise httpx.ReadError(str(error)) from error

    async def aclose(self) -> None:
        self._response.close()


def _new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_SECONDS),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept-Encoding", "Content-Type"),
        auto_decompress=False,  # httpx does that
    )
