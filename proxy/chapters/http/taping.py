"""The model's routes while there is a tape. What the harness is told is recorded, or comes from the tape."""

import asyncio
import logging
import os
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from functools import partial
from pathlib import Path

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from chapters import codec
from chapters.errors import ChaptersError, reportable
from chapters.http import guards
from chapters.http.body import read_body
from chapters.http.failures import logged_response
from chapters.http.relay import SANDBOX
from chapters.http.routing import dialect_of, path_of, server_path
from chapters.http.writer import CutShortError, cancelled_on_disconnect
from chapters.settings import Settings
from chapters.store.database import TAPE_MISSES
from chapters.tapes.answer import Answer, End, Pace
from chapters.tapes.deck import Deck
from chapters.tapes.exchange import Exchange, Recording
from chapters.tapes.misses import Miss
from chapters.tapes.request import RawRequest
from chapters.tapes.serving import UNDER_WAY

log = logging.getLogger(__name__)


class TapedRoutes:
    """An ASGI endpoint in front of the `proxy`'s own. With no proxy, it can only replay.

    A replayed conversation also goes through the proxy, against the recorded rounds, to fill the log, the store and the
    dashboard. Nothing that happens there reaches the harness.
    """

    def __init__(self, deck: Deck, settings: Settings, proxy: ASGIApp | None = None) -> None:
        self.deck = deck
        self._settings = settings
        self._proxy = proxy
        self._journal = settings.store_path / TAPE_MISSES
        self._failure: ChaptersError | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        path, dialect = server_path(request), dialect_of(path_of(request))
        if path.startswith("/chapters/"):
            raise ChaptersError("The proxy has no such page.", 404)
        path = dialect.path + "".join(path.partition("?")[1:]) if dialect else path
        raw = RawRequest.of(request.method, path, scope["headers"], await read_body(request))
        exchange = await asyncio.to_thread(self.deck.take, raw)
        if exchange:
            with cancelled_on_disconnect(receive):
                await self._replay(exchange, scope, raw, send)
        elif self.deck.records:
            await self._record(scope, raw, receive, send)
        elif self._proxy is not None and await asyncio.to_thread(self.deck.leaves_to_proxy, raw):
            await self._ask_proxy(scope, raw, receive, send)
        else:
            error = (await asyncio.to_thread(self._miss, raw)).error()
            error.is_logged = True
            raise error

    def finish(self) -> None:
        """Raise if the tape could not be written, or did not have every request."""
        misses = len(self.deck.misses)
        if self._failure:
            raise self._failure
        if misses:
            requests = "1 request was" if misses == 1 else f"{misses:,} requests were"
            raise ChaptersError(f"{requests} not on the tape. See {self._journal}.")

    async def _ask_proxy(self, scope: Scope, raw: RawRequest, receive: Receive, send: Send) -> None:
        """Hand over a request whose body has been read and decoded."""
        assert self._proxy
        unread: list[Message] = [{"type": "http.request", "body": raw.body}]
        headers = [header for header in scope["headers"] if header[0] not in (b"content-encoding", b"content-length")]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        try:
            await self._proxy({**scope, "headers": headers}, receive_again, send)
        except (ClientDisconnect, ConnectionError, CutShortError):
            raise
        except Exception as error:
            await logged_response(reportable(error), path_of(Request(scope)))(scope, receive, send)

    async def _record(self, scope: Scope, raw: RawRequest, receive: Receive, send: Send) -> None:
        """The end of the reply is held back until the exchange is in the file."""
        recording = Recording(raw)
        held: list[Message] = []

        async def noting(message: Message) -> None:
            if message["type"] == "http.response.start":
                recording.start(message["status"], message["headers"])
            else:
                recording.add(message.get("body", b""))
            is_last = message["type"] == "http.response.body" and not message.get("more_body")
            held.append(message)
            if is_last:
                await self._save(recording, "complete")
            while held and (is_last or not recording.has_last_event):
                await send(held.pop(0))

        token = UNDER_WAY.set(recording)
        try:
            await self._ask_proxy(scope, raw, receive, noting)
        except CutShortError as error:
            await self._save(recording, "failed", str(error.__cause__))
            raise
        finally:
            UNDER_WAY.reset(token)
            await self._save(recording, "hung_up")

    async def _save(self, recording: Recording, end: End, error: str = "") -> None:
        """A tape that cannot be written does not cost the harness its reply."""
        if self._failure or not recording.end(end, error):
            return
        try:
            await asyncio.shield(asyncio.to_thread(self.deck.save, recording))
        except ChaptersError as failure:
            self._failure = failure
            log.error("%s", failure)

    async def _replay(self, exchange: Exchange, scope: Scope, raw: RawRequest, send: Send) -> None:
        has_window = self._settings.window or self.deck.knows_the_server
        is_conversation = raw.method == "POST" and dialect_of(exchange.taped.route)
        uses_proxy = self._proxy and has_window and is_conversation
        proxy_run = asyncio.create_task(self._run_proxy(exchange, scope, raw) if uses_proxy else asyncio.sleep(0))
        try:
            await _play(exchange.answer, Pace(self._settings.replay_pace == "recorded"), proxy_run, send)
        finally:
            proxy_run.cancel()

    async def _run_proxy(self, exchange: Exchange, scope: Scope, raw: RawRequest) -> None:
        async def silence() -> Message:
            return await asyncio.Future()

        async def discard(_: Message) -> None:
            return

        UNDER_WAY.set(deque(exchange.rounds or [exchange]))
        with suppress(CutShortError):
            await self._ask_proxy(scope, raw, silence, discard)

    def _miss(self, raw: RawRequest) -> Miss:
        miss = self.deck.miss(raw)
        if self._proxy:
            log.error("%s", miss.summary)
            _append(self._journal, codec.dumps(miss.journal_entry()))
        return miss


def player_app(deck: Deck, settings: Settings) -> ASGIApp:
    """An app that only replays. It has no store and no dashboard, and so starts at once."""
    routes = TapedRoutes(deck, settings)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            guards.check_model_route(request, settings)
            await routes(scope, receive, send)
        except ClientDisconnect:
            return
        except ChaptersError as error:
            await logged_response(error, path_of(request))(scope, receive, send)

    return app


async def _play(answer: Answer, pace: Pace, before_the_end: Awaitable[None], send: Send) -> None:
    await asyncio.sleep(pace.seconds(answer.wait))
    if not answer.status:
        raise ChaptersError(answer.failure, 502, "upstream_error")
    await send({"type": "http.response.start", "status": answer.status, "headers": [*answer.raw_headers, SANDBOX]})
    for number, (milliseconds, data) in enumerate(answer.chunks, 1):
        seconds = pace.seconds(milliseconds)
        if seconds:
            await asyncio.sleep(seconds)
        if number == len(answer.chunks):
            await before_the_end
        await send({"type": "http.response.body", "body": data, "more_body": True})
    if answer.end != "complete":
        raise CutShortError from ChaptersError(answer.failure)
    await send({"type": "http.response.body"})


def _append(journal: Path, line: bytes) -> None:
    try:
        with open(journal, "ab", opener=partial(os.open, mode=0o600)) as opened:
            opened.write(line + b"\n")
    except OSError as error:
        log.warning("Cannot write %s: %s.", journal, error.strerror)
