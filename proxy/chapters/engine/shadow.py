"""Shadow mode: the request and its reply pass through byte for byte, and the proxy only reports on them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from chapters.backends.model import Backend, Model
from chapters.dialects import sse
from chapters.dialects.base import Prompt, Relay
from chapters.engine.engine import Engine
from chapters.engine.intake import HarnessRequest
from chapters.errors import ChaptersError, NoAnswerError
from chapters.headers import Headers
from chapters.usage.record import Record
from chapters.window.view import Entry, View

# Passes the request through, shows each chunk of the reply to its argument, and returns the reply's status.
Forward = Callable[[Callable[[bytes], None]], Awaitable[int]]

_UNREADABLE = ChaptersError, ValueError, LookupError, TypeError, AttributeError


async def shadow(engine: Engine, incoming: HarnessRequest, headers: Headers, began: float, forward: Forward) -> None:
    request, status = incoming.request, 500
    record = Record(incoming.history, request.model, began)
    listener = _Listener(incoming.dialect.relay(request, ()), record)
    engine.ledger.open(record)
    try:
        view = await asyncio.to_thread(_whole_view, incoming)
        window = await _window(engine.backend, request.model, headers)
        record.server = Model(engine.backend, request.model, headers).server
        record.sending(Prompt(request.header, incoming.sent), view, 0, listener.relay.round, window)
        status = await forward(listener.hear)
        if status == 200:
            status = listener.end()
    except ChaptersError as error:
        status, record.error = error.status, error
        raise
    except (asyncio.CancelledError, ConnectionError):
        status = 200 if listener.relay.round.complete else 499  # some hang up as soon as they have it all
        raise
    finally:
        await asyncio.shield(asyncio.to_thread(engine.ledger.close, record, status))


class _Listener:
    """Reads a reply on its way past. One that it cannot read is still the harness's, so it never raises."""

    def __init__(self, relay: Relay, record: Record) -> None:
        self.relay = relay
        self._record = record
        self._events = sse.Splitter()
        self._body: list[bytes] = []
        relay.begin()

    def hear(self, chunk: bytes) -> None:
        if not self.relay.request.stream:
            self._body.append(chunk)
            return
        for event in self._events.feed(chunk):
            with suppress(*_UNREADABLE):
                self.relay.event(event)
        if self.relay.round.started:
            self._record.generating()

    def end(self) -> int:
        """The status to report for a reply that began well."""
        if self._body:
            with suppress(*_UNREADABLE):
                self.relay.whole(b"".join(self._body))
        if self.relay.round.complete:
            return 200
        self._record.error = NoAnswerError("The model server's answer was incomplete, or not in the API's shape.")
        return 500


def _whole_view(incoming: HarnessRequest) -> View:
    return View(incoming.request.header, tuple(map(Entry, range(1, len(incoming.history.messages) + 1))))


async def _window(backend: Backend, name: str, headers: Headers) -> int | None:
    """The window is only for the report, so the server is asked once and need not answer."""
    with suppress(ChaptersError):
        model = Model(backend, name, headers) if name in backend.known else await backend.model(name, headers)
        return model.window
    return None
