"""The model's routes. Those that hold a conversation go to the engine, and the rest pass through."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial

from starlette.requests import Request
from starlette.types import Receive, Scope, Send

from chapters import codec
from chapters.backends.servers import OWN_CHAT_ROUTES
from chapters.dialects import DIALECTS
from chapters.dialects.base import Dialect
from chapters.engine.exchange import Exchange, count_tokens
from chapters.engine.shadow import shadow
from chapters.errors import ChaptersError, ServerError
from chapters.headers import end_to_end, with_header
from chapters.http.body import read_body
from chapters.http.routing import dialect_of, engine_of, path_of, scope_of, server_path
from chapters.http.signin import access_of
from chapters.http.writer import CutShortError, ResponseWriter, cancelled_on_disconnect

log = logging.getLogger(__name__)

# A page that the server sends would have the dashboard's origin, and so could read the archive.
SANDBOX = b"content-security-policy", b"sandbox"


class ModelRoutes:
    """An ASGI endpoint, since Starlette's responses settle their status before there is anything to say."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        path = server_path(request)
        if path.startswith("/chapters/"):
            raise ChaptersError("The proxy has no such page.", 404)
        body = await read_body(request)
        writer = ResponseWriter(send)
        with cancelled_on_disconnect(receive):
            await _Call(request, path, body, writer).answer()
            if not writer.ended:  # a reply that passed through ends only now, once shadow mode has reported it
                await writer.end(b"", stream=True)


class _Call:
    """One call to a model route. `path` is the path and query that it has on the server."""

    def __init__(self, request: Request, path: str, body: bytes, writer: ResponseWriter) -> None:
        self._request = request
        self._engine = engine_of(request)
        self._path = path
        self._headers = access_of(request).without_token(end_to_end(request.scope["headers"]))
        self._body = body
        self._writer = writer

    async def answer(self) -> None:
        route = path_of(self._request) if self._request.method == "POST" else ""
        dialect, messages = dialect_of(route), DIALECTS["messages"]
        counts = route.endswith("/count_tokens") and dialect_of(route.removesuffix("/count_tokens")) is messages
        if dialect:
            await self._converse(dialect)
        elif counts and not self._engine.settings.shadow:  # there the server's own count is the true one
            await self._count(messages)
        else:
            if route.endswith(OWN_CHAT_ROUTES):
                log.warning(
                    "A conversation in the server's own API passed through unmanaged, and the server may cut it "
                    "without a word. Have the client use an OpenAI or Anthropic API, under /v1."
                )
            await self._pass_through(self._path)

    async def _converse(self, dialect: Dialect) -> None:
        engine, scope, began = self._engine, scope_of(self._request, dialect), time.monotonic()
        async with engine.idle.request(scope):
            try:
                job = await asyncio.to_thread(engine.look_up, dialect, scope, self._body)
            except ChaptersError:
                if not engine.settings.shadow:  # which only watches, and so refuses nothing that it cannot read
                    raise
                job = None
            path = dialect.path + "".join(self._path.partition("?")[1:])
            if job is None:
                await self._pass_through(self._path)
            elif engine.settings.shadow:
                await shadow(engine, job.incoming, self._headers, began, partial(self._pass_through, path))
            else:
                await Exchange(engine, job, self._writer, path, self._headers, began).run()

    async def _count(self, dialect: Dialect) -> None:
        """What is counted may never be sent, so it must not become a branch."""
        engine, scope = self._engine, scope_of(self._request, dialect)
        async with engine.idle.request(scope):
            job = await asyncio.to_thread(engine.look_up, dialect, scope, self._body, keep=False)
            if job is None:
                await self._pass_through(self._path)
            else:
                tokens = await count_tokens(engine, job, self._headers)
                await self._writer.end(codec.dumps({"input_tokens": tokens}), stream=False)

    async def _pass_through(self, path: str, watch: Callable[[bytes], None] | None = None) -> int:
        """Relay the call and its reply as they are, and return the status. `watch` is shown each chunk."""
        writer, client = self._writer, self._engine.backend.client
        try:
            async with client.open(self._request.method, path, self._headers, self._body) as reply:
                await writer.start(reply.status, with_header(end_to_end(reply.headers), SANDBOX))
                async for chunk in reply.chunks:
                    await writer.write(chunk)
                    if watch:
                        watch(chunk)
        except ServerError as error:
            if writer.started:
                raise CutShortError from error
            raise
        return reply.status
