"""Shadow mode: the request and its reply pass through byte for byte, and the proxy only reports on them."""

import asyncio
import time
from contextlib import suppress

from aiohttp import web

from chapters.backends.model import Model
from chapters.dialects import sse
from chapters.dialects.base import Prompt, Relay
from chapters.engine.intake import HarnessRequest
from chapters.engine.services import Services
from chapters.errors import ChaptersError
from chapters.http.headers import onward
from chapters.http.passthrough import pass_through
from chapters.usage.record import Record, Sent
from chapters.window.view import Entry, View

_UNREADABLE = ChaptersError, ValueError, LookupError, TypeError, AttributeError


async def shadow(
    services: Services, arrival: HarnessRequest, request: web.Request, path: str, began: float
) -> web.StreamResponse:
    record = Record(arrival.history, arrival.request.model, began)
    listener = _Listener(arrival.dialect.relay(arrival.request, ()), record)
    services.ledger.open(record)
    try:
        record.sent.append(await asyncio.to_thread(_as_sent, arrival, listener.relay))
        record.window = await _window(services, record.model, onward(request.headers))
        response = await pass_through(request, path, services.backend.transport, listener.hear)
        record.status = listener.end() if response.status == 200 else response.status
        return response
    except ChaptersError as error:
        record.status = error.status
        raise
    except (asyncio.CancelledError, ConnectionError):
        record.status = 200 if listener.relay.round.complete else 499  # some hang up as soon as they have it all
        raise
    finally:
        await asyncio.shield(asyncio.to_thread(services.ledger.close, record))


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
        if self._record.first_token is None and self.relay.round.started:
            self._record.first_token = time.monotonic() - self._record.began

    def end(self) -> int:
        """The status to report for a reply that began well."""
        if self._body:
            with suppress(*_UNREADABLE):
                self.relay.whole(b"".join(self._body))
        return 200 if self.relay.round.complete else 500


def _as_sent(arrival: HarnessRequest, relay: Relay) -> Sent:
    header = arrival.request.header
    view = View(header, tuple(map(Entry, range(1, len(arrival.history.messages) + 1))))
    return Sent(Prompt(header, arrival.sent), view, 0, relay.round)


async def _window(services: Services, name: str, headers: dict[str, str]) -> int | None:
    """Only for the report, so the server is asked once and need not answer."""
    backend = services.backend
    with suppress(ChaptersError):
        known = backend.known.get(name)
        return (Model(backend, name, headers, known) if known else await backend.model(name, headers)).window
    return None
