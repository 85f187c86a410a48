"""A tape in the proxy: the deck and the store that the settings ask for, and the proxy's line to the server."""

import asyncio
import atexit
import shutil
import tempfile
from collections import deque
from collections.abc import AsyncIterator
from contextvars import ContextVar
from pathlib import Path

import httpx
import msgspec

from chapters.backends.client import CUT_SHORT, FAILED, OPTIONAL, WITHHELD, unreachable
from chapters.errors import ServerError
from chapters.headers import end_to_end
from chapters.settings import Settings
from chapters.store.database import TAPE_MISSES
from chapters.tapes import counting
from chapters.tapes.answer import Answer, Pace
from chapters.tapes.deck import Deck, Mode
from chapters.tapes.exchange import Exchange, Recording
from chapters.tapes.request import RENDER, TOKENIZE, RawRequest, taped_form

# For the request that the proxy is working on: its recording, or in a replay the rounds that are still to come.
UNDER_WAY: ContextVar[Recording | deque[Exchange] | None] = ContextVar("under_way", default=None)

_NOTHING_TO_WARM = Answer(200, {"content-type": "application/json"}, chunks=[(0, b'{"prompt":"","tokens":[]}')])


def deck_for(settings: Settings) -> Deck | None:
    if not (settings.record or settings.replay):
        return None
    mode: Mode = "record" if settings.record else "extend" if settings.on_miss == "record" else "replay"
    path, keys = Path(settings.record or settings.replay).expanduser(), (settings.key, settings.upstream_key)
    return Deck(path, mode, masks=settings.tape_masks, keep=settings.tape_keep, keys=keys)


def with_scratch_store(settings: Settings) -> Settings:
    """The settings, with a temporary store for a replay that was given none. It outlasts the process after a miss."""
    if not settings.replay or settings.store != Settings().store:
        return settings
    store = Path(tempfile.mkdtemp(prefix="chapters-replay-"))

    @atexit.register
    def remove() -> None:
        if not (store / TAPE_MISSES).exists():
            shutil.rmtree(store, ignore_errors=True)

    return msgspec.structs.replace(settings, store=str(store))


class ServerSide(httpx.AsyncBaseTransport):
    """The proxy's transport while there is a tape. It notes a recording's calls, and plays the server in a replay.

    A replayed request gets its recorded rounds in order, whatever the proxy now puts in their prompts.
    """

    def __init__(self, deck: Deck, settings: Settings, network: httpx.AsyncBaseTransport) -> None:
        self._deck = deck
        self._root = httpx.URL(settings.server_root).raw_path.rstrip(b"/")
        self._is_paced = settings.replay_pace == "recorded"
        self._network = network

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        under_way, is_optional = UNDER_WAY.get(), request.extensions.get(OPTIONAL)
        path = request.url.raw_path.removeprefix(self._root).decode()
        headers = [*request.headers.raw, *request.extensions.get(WITHHELD, ())]
        raw = RawRequest.of(request.method, path, headers, request.content)
        if isinstance(under_way, Recording) and not is_optional:
            under_way.server.append(Recording(raw))
            return await self._record(request, under_way.server[-1])
        if self._deck.mode == "record":
            return await self._network.handle_async_request(request)
        if is_optional:
            if path not in (RENDER, TOKENIZE):
                raise ServerError("A tape does no background work.", 503)
            return await self._play(_NOTHING_TO_WARM)
        return await self._play(await asyncio.to_thread(self._recorded, raw, under_way))

    async def aclose(self) -> None:
        await self._network.aclose()

    def _recorded(self, request: RawRequest, rounds: object) -> Answer:
        asked = taped_form(request)
        if asked.is_lookup:
            found = self._deck.look_up(request)
        else:
            found = rounds.popleft() if isinstance(rounds, deque) and rounds else None
        if not found:  # without a count, the proxy estimates
            raise ServerError(f"The tape has no answer to this {asked.route}.", 404)
        return counting.expanded(asked, found.answer)

    async def _play(self, answer: Answer) -> httpx.Response:
        pace = Pace(self._is_paced)

        async def chunks() -> AsyncIterator[bytes]:
            for milliseconds, data in answer.chunks:
                await asyncio.sleep(pace.seconds(milliseconds))
                yield data
            if answer.end != "complete":
                raise ServerError(answer.failure)

        await asyncio.sleep(pace.seconds(answer.wait))
        if not answer.status:
            raise ServerError(answer.failure)
        return httpx.Response(answer.status, headers=answer.raw_headers, content=chunks())

    async def _record(self, request: httpx.Request, recording: Recording) -> httpx.Response:
        try:
            response = await self._network.handle_async_request(request)
        except httpx.TransportError as error:
            recording.end("failed", str(unreachable(request, error)))
            raise
        recording.start(response.status_code, response.headers.raw)
        body = _NotedBody(request, response, recording)
        return httpx.Response(response.status_code, headers=end_to_end(response.headers.raw), stream=body)


class _NotedBody(httpx.AsyncByteStream):
    def __init__(self, request: httpx.Request, response: httpx.Response, recording: Recording) -> None:
        self._request = request
        self._response = response
        self._recording = recording

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._response.aiter_bytes():
                self._recording.add(chunk)
                yield chunk
        except httpx.RequestError:
            self._recording.end("failed", CUT_SHORT)
            raise
        self._recording.end("complete")

    async def aclose(self) -> None:
        await self._response.aclose()
        self._recording.end("complete" if self._request.extensions.get(FAILED) else "hung_up")
