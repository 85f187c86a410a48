"""A tape as a transport for httpx clients, with no proxy and no port.

The `openai` and `anthropic` packages use httpx2, a fork whose clients refuse httpx's classes. So each response is made
with the library that its request came from, and this module imports neither.
"""

import os
import sys
import time
import warnings
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, Self

import anyio

from chapters import codec
from chapters.dialects import DIALECTS
from chapters.errors import ChaptersError
from chapters.headers import end_to_end
from chapters.tapes.answer import Answer, End, Pace
from chapters.tapes.deck import Deck, Mode
from chapters.tapes.exchange import Recording
from chapters.tapes.misses import Miss
from chapters.tapes.request import RawRequest

_AnyTransport: Any = object  # so that type checkers take it for either library's transport, sync or async


class TapeTransport(_AnyTransport):  # type: ignore[misc]
    """A transport that records to the tape at `path`, replays it or extends it.

    A request that is not on the tape gets status 400 with the difference, and is added to `misses`. `masks` and `keep`
    are the settings `tape_masks` and `tape_keep`. While recording, requests go through `transport`, or else through
    the library's usual one. Several clients and threads may share it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        mode: Mode = "replay",
        *,
        masks: Sequence[str] = (),
        keep: Sequence[str] = (),
        pace: Literal["instant", "recorded"] = "instant",
        transport: Any = None,
    ) -> None:
        if pace not in ("instant", "recorded"):
            raise ChaptersError(f"A tape's pace is instant or recorded, and not {pace!r}.")
        masks, keep = ([given] if isinstance(given, str) else given for given in (masks, keep))
        self._deck = Deck(Path(path).expanduser().absolute(), mode, masks=masks, keep=keep, warn=_warn)
        self._deck.begin()
        self._is_paced = pace == "recorded"
        self._given = transport
        self._networks: dict[type, Any] = {}

    @property
    def misses(self) -> list[Miss]:
        return list(self._deck.misses)

    def handle_request(self, request: Any) -> Any:
        library, raw = _library_of(request), _raw(request, request.read())
        answer = self._answer(raw)
        if answer:
            pace = Pace(self._is_paced)
            _sleep(pace.seconds(answer.wait))
            return _played(library, request, answer, pace)
        recording = Recording(raw)
        try:
            response = self._network(library.HTTPTransport).handle_request(request)
        except library.TransportError as error:
            _save(self._deck, recording, "failed", error)
            raise
        return _recorded(library, response, recording, self._deck)

    async def handle_async_request(self, request: Any) -> Any:
        library, raw = _library_of(request), _raw(request, await request.aread())
        answer = self._answer(raw)
        if answer:
            pace = Pace(self._is_paced)
            await anyio.sleep(pace.seconds(answer.wait))
            return _played(library, request, answer, pace)
        recording = Recording(raw)
        try:
            response = await self._network(library.AsyncHTTPTransport).handle_async_request(request)
        except library.TransportError as error:
            _save(self._deck, recording, "failed", error)
            raise
        return _recorded(library, response, recording, self._deck)

    def close(self) -> None:
        """Close the connections that sync clients opened. Each exchange is already on the tape."""
        for kind in [kind for kind in self._networks if hasattr(kind, "handle_request")]:
            self._networks.pop(kind).close()

    async def aclose(self) -> None:
        for kind in [kind for kind in self._networks if hasattr(kind, "handle_async_request")]:
            await self._networks.pop(kind).aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _answer(self, request: RawRequest) -> Answer | None:
        """The tape's answer or its refusal, or None if the server is to be asked."""
        exchange = self._deck.take(request)
        if exchange or self._deck.records:
            return exchange.answer if exchange else None
        dialect = DIALECTS["messages" if "/v1/messages" in request.path else "chat"]
        body = codec.dumps(dialect.error(self._deck.miss(request).error()))
        return Answer(400, {"content-type": "application/json"}).with_body(body)

    def _network(self, kind: type) -> Any:
        if self._given is not None:
            return self._given
        if kind not in self._networks:
            self._networks[kind] = kind()
        return self._networks[kind]


class _PlayedBody:
    def __init__(self, answer: Answer, pace: Pace, failure: Exception | None) -> None:
        self._chunks = answer.chunks
        self._pace = pace
        self._failure = failure

    def __iter__(self) -> Iterator[bytes]:
        for milliseconds, data in self._chunks:
            _sleep(self._pace.seconds(milliseconds))
            yield data
        if self._failure:
            raise self._failure

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for milliseconds, data in self._chunks:
            seconds = self._pace.seconds(milliseconds)
            if seconds:
                await anyio.sleep(seconds)
            yield data
        if self._failure:
            raise self._failure


class _RecordedBody:
    """A response's body, which is saved when it ends in whatever way. Its last event waits for that."""

    def __init__(self, response: Any, recording: Recording, deck: Deck, failures: type[Exception]) -> None:
        self._response = response
        self._recording = recording
        self._deck = deck
        self._failures = failures
        self._held: list[bytes] = []
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._response.iter_bytes():
                yield from self._passed_on(chunk)
        except self._failures as error:
            self._failure = error
        yield from self._ending()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._response.aiter_bytes():
                for ready in self._passed_on(chunk):
                    yield ready
        except self._failures as error:
            self._failure = error
        for ready in self._ending():
            yield ready

    def close(self) -> None:
        _save(self._deck, self._recording, "hung_up")
        if not self._response.is_closed:
            self._response.close()

    async def aclose(self) -> None:
        _save(self._deck, self._recording, "hung_up")
        if not self._response.is_closed:
            await self._response.aclose()

    def _passed_on(self, chunk: bytes) -> list[bytes]:
        self._recording.add(chunk)
        if self._recording.has_last_event:
            self._held.append(chunk)
            return []
        return [chunk]

    def _ending(self) -> Iterator[bytes]:
        _save(self._deck, self._recording, "failed" if self._failure else "complete", self._failure)
        yield from self._held
        if self._failure:
            raise self._failure


def _played(library: ModuleType, request: Any, answer: Answer, pace: Pace) -> Any:
    failure = None if answer.end == "complete" and answer.status else _failure(library, request, answer)
    if failure and not answer.status:
        raise failure
    stream = _stream_class(library, _PlayedBody)(answer, pace, failure)
    return library.Response(answer.status, headers=answer.raw_headers, stream=stream)


def _recorded(library: ModuleType, response: Any, recording: Recording, deck: Deck) -> Any:
    recording.start(response.status_code, response.headers.raw)
    stream = _stream_class(library, _RecordedBody)(response, recording, deck, library.RequestError)
    return library.Response(response.status_code, headers=end_to_end(response.headers.raw), stream=stream)


def _save(deck: Deck, recording: Recording, end: End, error: Exception | None = None) -> None:
    if recording.end(end, f"{type(error).__name__}: {error}" if error else ""):
        deck.save(recording)


def _failure(library: ModuleType, request: Any, answer: Answer) -> Exception:
    """The error that the recording met, such as a ReadTimeout."""
    name, _, message = answer.failure.partition(": ")
    kind = getattr(library, name, None)
    if not (isinstance(kind, type) and issubclass(kind, library.RequestError)):
        kind, message = library.ReadError if answer.status else library.ConnectError, answer.failure
    failure: Exception = kind(message, request=request)
    return failure


def _library_of(request: Any) -> ModuleType:
    return sys.modules[type(request).__module__.partition(".")[0]]


@cache
def _stream_class(library: ModuleType, body: type) -> type:
    return type(body.__name__, (body, library.SyncByteStream, library.AsyncByteStream), {})


def _raw(request: Any, body: bytes) -> RawRequest:
    return RawRequest.of(request.method, request.url.raw_path.decode(), request.headers.raw, body)


def _sleep(seconds: float) -> None:
    if seconds:  # even a sleep of 0 is a system call
        time.sleep(seconds)


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=1)
