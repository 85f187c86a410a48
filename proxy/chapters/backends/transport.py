"""The one way that bytes reach a model server. A tape records and replays at this seam."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

import aiohttp
from yarl import URL

from chapters import codec
from chapters.dialects.base import server_error
from chapters.errors import ServerError


@dataclass(frozen=True)
class Call:
    """`path` includes any query. An `optional` call is the proxy's own idea, and nothing depends on its answer.

    `withheld` are the harness's headers whose keys are not sent. A tape must still know them, to leave them out.
    """

    method: str
    path: str
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    optional: bool = False
    withheld: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    """PromptHeader names are in lower case."""

    status: int
    headers: Mapping[str, str]
    chunks: AsyncIterator[bytes]

    @property
    def is_stream(self) -> bool:
        return self.headers.get("content-type", "").startswith("text/event-stream")

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks])

    async def error(self) -> ServerError:
        body = await self.read()
        try:
            error = server_error(codec.loads(body), self.status)
        except ValueError:
            error = server_error(body.decode(errors="replace").strip(), self.status)
        error.headers = self.headers  # such as Retry-After
        return error


class Transport(ABC):
    @abstractmethod
    def open(self, call: Call) -> AbstractAsyncContextManager[Reply]:
        """Leaving before the reply has been read hangs up, which makes the server stop generating."""

    @abstractmethod
    async def close(self) -> None: ...

    async def json(self, call: Call) -> Any:
        async with self.open(call) as reply:
            if reply.status != 200:
                raise await reply.error()
            try:
                return codec.loads(await reply.read())
            except ValueError as error:
                raise ServerError(f"The model server's answer to {call.path} is not JSON.", 404) from error


class Http(Transport):
    def __init__(self, root: str) -> None:
        self._root = str(URL(root)).rstrip("/")
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),  # servers drop idle sockets at 5 s
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10),  # a prefill can be silent for an hour
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept-Encoding", "Content-Type"),
        )

    @asynccontextmanager
    async def open(self, call: Call) -> AsyncIterator[Reply]:
        try:
            response = await self._send(call)
        except (aiohttp.ClientError, TimeoutError) as error:
            reason = str(error) or type(error).__name__
            raise ServerError(f"Cannot reach the model server at {self._root}: {reason}") from error
        reply = Reply(response.status, {k.lower(): v for k, v in response.headers.items()}, _chunks(response))
        try:
            yield reply
        finally:
            response.close()

    async def close(self) -> None:
        await self._session.close()

    async def _send(self, call: Call, retries: int = 4) -> aiohttp.ClientResponse:
        url = URL(self._root + call.path, encoded=True)
        try:
            return await self._session.request(
                call.method, url, headers=call.headers, data=call.body or None, allow_redirects=False
            )
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError) as error:
            if not retries or isinstance(error, aiohttp.ClientConnectorError):
                raise
            # A pooled socket that was already closed: llama.cpp drops it after a stream, whatever it promised.
            return await self._send(call, retries - 1)


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    try:
        while chunk := await response.content.readany():
            yield chunk
    except aiohttp.ClientError as error:
        raise ServerError("The model server closed the connection before its answer was complete.") from error
