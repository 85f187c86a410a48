"""One request from a harness, from its arrival to the last byte of its reply."""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import replace
from itertools import count

from aiohttp import web

from chapters import codec
from chapters.backends.model import Model
from chapters.backends.overflow import Overflow, overflow_in, pool_is_full
from chapters.backends.transport import Reply
from chapters.conversation import habits
from chapters.conversation.identity import Scope, extend
from chapters.conversation.message import Message
from chapters.dialects import sse
from chapters.dialects.base import Dialect
from chapters.engine.hidden import GAVE_UP, Answerer, hidden_tools
from chapters.engine.intake import HarnessRequest
from chapters.engine.services import Services
from chapters.engine.session import Fitter
from chapters.errors import ServerError, StoreError, reportable
from chapters.features.steering import effects
from chapters.features.warming import continue_early, prepared
from chapters.http.writer import ResponseWriter
from chapters.store import links
from chapters.store.views import lane_of
from chapters.usage.record import Record, Sent
from chapters.window import admission, budget, meter
from chapters.window.view import Entry, Form, Gauge, View

log = logging.getLogger(__name__)

_RETRIES = 4
_POOL_PAUSE = 0.5  # seconds, doubled at each retry
_MARGIN = 16  # tokens between the clamped reply and the window's edge
_TEMPLATE = 200  # tokens that a chat template may add unseen


def arrive(
    services: Services, dialect: Dialect, scope: Scope, body: bytes, keep: bool = True
) -> tuple[HarnessRequest | None, View | None]:
    """The request, placed in the tree, and the view that its history last had. This blocks."""
    arrival = services.intake.take(dialect, scope, body, keep)
    if arrival is None:
        return None, None
    history = arrival.history
    view = services.views.latest(
        history, lane_of(arrival.request.model, bool(hidden_tools(arrival, services.settings)))
    )
    if view and not any(message.role == "assistant" for message in history.messages):
        # Many conversations begin with the same words. Each gets today's header and rules.
        view = View(arrival.request.header, gauge=Gauge(reply=view.gauge.reply))
    return replace(arrival, effects=effects.due(services.store, history, view)), view


class Exchange:
    def __init__(
        self, services: Services, arrival: HarnessRequest, stored: View | None, outlet: ResponseWriter, began: float
    ) -> None:
        self._services = services
        self._arrival = arrival
        self._request = arrival.request
        self._stored = stored or View(arrival.request.header)
        self._outlet = outlet
        self._tools = hidden_tools(arrival, services.settings)
        self._lane = lane_of(arrival.request.model, bool(self._tools))
        self._relay = arrival.dialect.relay(arrival.request, [tool.name for tool in self._tools])
        self._record = Record(arrival.history, arrival.request.model, began)
        self._at_tip: View | None = None  # the view that a retry of this request starts from
        self._model: Model
        self._fitter: Fitter

    async def run(self, path: str, headers: dict[str, str]) -> web.StreamResponse:
        services, outlet = self._services, self._outlet
        services.ledger.open(self._record)
        try:
            with outlet.kept_alive(services.settings.keepalive_seconds, self._keepalive):
                self._model = await services.backend.model(self._request.model, headers)
                self._fitter = Fitter(services, self._arrival, self._model, self._tools, self._stored, self._record)
                await self._fitter.admit()
                await self._converse(path)
            last = self._relay.finish()
        except (asyncio.CancelledError, ConnectionError):
            self._record.status = 499
            raise
        except Exception as caught:
            error = reportable(caught)
            self._record.status = error.status
            if not outlet.stream:
                raise error from None
            last = self._relay.failure(error)
        finally:
            await asyncio.shield(asyncio.to_thread(self._remember))
        response = await outlet.end_stream(last) if self._request.stream else outlet.whole(last)
        if self._record.status == 200:
            continue_early(services, self._model, self._fitter, self._relay, self._lane)
        return response

    async def _converse(self, path: str) -> None:
        """Ask the model, and answer its hidden calls, until it has something for the harness."""
        fitter, relay = self._fitter, self._relay
        answerer = Answerer(self._services, fitter, self._record)
        number = len(self._arrival.history.messages) + 1
        async with prepared(self._services, self._model, fitter, self._stored, relay):
            await self._ask(path, first=True)
        for rounds in count(1):
            said = relay.round.message()
            real = tuple(call for call in said.calls if call.name not in relay.hidden)
            hidden = () if relay.round.cut_short else tuple(call for call in said.calls if call.name in relay.hidden)
            if rounds == 1 and not hidden:
                return
            if hidden and not real and answerer.has_refused:
                await self._give_up(number, said.text)
                return

            said = said.but(calls=hidden + real)  # hidden calls first, since their answers precede the harness's
            answers = await asyncio.to_thread(answerer.answers, said, hidden) if hidden else []
            last, before = bool(real) or not hidden, fitter.view
            fitter.view = before.plus(
                Entry(number, Form.REPLY if last else Form.HIDDEN, admission.repaired(number, said).shown or said),
                *(Entry(number, Form.HIDDEN, answer) for answer in answers),
            )
            if last:
                return
            await (fitter.fit() if answerer.may_continue else fitter.measure())
            if fitter.size.ceiling >= self._model.window - 4 * _MARGIN:
                fitter.view = before
                await self._give_up(number, said.text)
                return
            await self._ask(path, first=False)

    async def _give_up(self, number: int, said: str) -> None:
        if self._request.structured:  # a sentence would not be in the format that was asked for
            raise ServerError(f"The model did not answer. {GAVE_UP}")
        await self._outlet.write(self._relay.say(GAVE_UP))
        reply = Message("assistant", f"{said}\n\n{GAVE_UP}".strip())
        self._fitter.view = self._fitter.view.plus(Entry(number, Form.REPLY, reply))

    async def _ask(self, path: str, first: bool) -> None:
        """One round, tried again while the server's complaint is one that can be put right."""
        for attempt in count():
            try:
                await self._send(path, first)
                return
            except ServerError as error:
                overflow = overflow_in(error)
                if error.status in (502, 503):
                    self._services.backend.forget(self._request.model)  # it may come back with another window
                if attempt == _RETRIES or self._relay.round.started or not (overflow or pool_is_full(error)):
                    raise
                self._record.sent.pop()
                await (self._make_room(overflow, attempt) if overflow else asyncio.sleep(_POOL_PAUSE * 2**attempt))

    def _left(self) -> int:
        """The output limit. Some servers refuse a prompt plus limit over the window, so doubt comes off it."""
        size, shares = self._fitter.size, self._fitter.context.budget
        left = max(1, shares.window - size.ceiling - _MARGIN)
        least = min(left, shares.reserve)
        if self._record.overflows and (size.guessed or not self._model.is_llama):
            return least
        return left if self._model.can_count else max(least, left - size.guessed - _TEMPLATE)

    async def _make_room(self, overflow: Overflow, attempt: int) -> None:
        """Learn from the refusal: either the window is smaller than we thought, or the prompt is larger."""
        fitter, model, believed = self._fitter, self._model, self._model.window
        generous = min(self._request.output_limit or 0, self._left()) > fitter.context.budget.reserve
        self._record.overflows += 1
        with suppress(ServerError):
            await model.rediscover()
        if overflow.window and overflow.window < model.window:
            model.knowledge.learned = overflow.window
        if overflow.prompt:
            fitter.anchor(overflow.prompt)
        elif model.window == believed:
            if generous and not model.is_llama:
                return  # the output limit may be all that it objected to
            fitter.anchor(max(fitter.size.ceiling * 5 // 4, fitter.context.budget.limit + 1))
        await fitter.measure_header()
        if attempt or fitter.slack < 0 or not (overflow.window or overflow.prompt):
            await fitter.continue_(len(self._record.continuations))

    async def _send(self, path: str, first: bool) -> None:
        fitter, relay, record, arrival = self._fitter, self._relay, self._record, self._arrival
        if fitter.must_be_stored:  # before the model can see a reference, never after
            await self._store_view(first)
        if first:
            self._at_tip = fitter.view
        prompt, left = fitter.prompt, self._left()
        body = codec.scrub(arrival.dialect.body(self._request, prompt, left, self._model.extras(self._request)))
        relay.begin()
        record.window = self._model.window
        record.sent.append(Sent(prompt, fitter.view, fitter.size.tokens, relay.round))
        async with self._model.generate(path, body, arrival.history.conversation) as reply:
            self._outlet.headers = reply.headers
            if reply.status != 200:
                raise await reply.error()
            await self._receive(reply)
        if not relay.round.complete:
            raise ServerError("The model server ended its answer before it was complete.")
        self._learn(left)
        if first:
            self._at_tip = fitter.view

    async def _store_view(self, first: bool) -> None:
        """When the store cannot be written, new messages go on whole if they fit, so that nothing refers to it."""
        fitter, stored, history = self._fitter, self._stored, self._arrival.history
        try:
            await asyncio.to_thread(fitter.store, history.tip, self._lane, record=first)
        except StoreError:
            if not first or self._arrival.effects:
                raise
            whole = await asyncio.to_thread(
                admission.whole, fitter.context.messages, stored.length + 1, len(history.keys)
            )
            fitter.view = replace(stored, header=fitter.view.header).plus(*whole)
            await fitter.measure(exactly=True)
            if fitter.slack < 0:
                raise
            self._record.continuations.clear()

    async def _receive(self, reply: Reply) -> None:
        relay, record, events = self._relay, self._record, sse.Splitter()
        try:
            if not self._request.stream:
                return relay.whole(await reply.read())
            async for chunk in reply.chunks:
                output: list[bytes] = []
                try:
                    for event in events.feed(chunk):
                        output.append(relay.event(event))
                finally:  # text that came just before an error is still the harness's
                    await self._outlet.write(b"".join(output))
                if record.first_token is None and relay.round.started:
                    record.first_token = time.monotonic() - record.began
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ServerError(f"The model server's answer is not in the API's shape: {error!r}") from error

    def _learn(self, left: int) -> None:
        """Anchor the meter on the server's own count, and size the reserve by the reply."""
        fitter, answer = self._fitter, self._relay.round
        prompt = answer.usage.prompt
        # A server that cannot count may report only the part that it had not cached.
        if prompt and (self._model.can_count or prompt > fitter.size.tokens * 0.4):
            fitter.anchor(prompt)
        reply = answer.usage.completion or fitter.context.counter.message(answer.message())
        stopped = answer.cut_short and (self._request.output_limit or left) >= left
        gauge = fitter.view.gauge
        longest = budget.longest_reply(gauge.reply, max(reply, left) if stopped else reply, stopped)
        fitter.view = replace(fitter.view, gauge=replace(gauge, reply=longest, window=self._model.window))

    def _remember(self) -> None:
        """Keep what the next request will need. A hidden exchange is filed under the reply that it led to."""
        views, history, record = self._services.views, self._arrival.history, self._record
        try:
            if self._at_tip and history.durable:
                saved = views.save(history, history.tip, self._lane, self._at_tip)
                if record.continuations and habits.is_reminder(history.messages[-1]) and len(saved.entries) > 2:
                    # The next history may not have the reminder, and would then have to continue all over again.
                    before = View(saved.header, chapters=saved.chapters, gauge=saved.gauge).plus(*saved.entries[:-1])
                    views.save(history, history.keys[-2], self._lane, meter.unanchored(before))
                record.sent[:1] = [replace(first, view=saved) for first in record.sent[:1]]
                self._fitter.view = replace(self._fitter.view, id=saved.id)
            if record.status == 200:
                links.note_summary(self._services.store, history, self._relay.message())
                if self._stored.length == len(history.messages):  # a retry starts afresh, even to the same words
                    views.discard(extend(history.tip, self._relay.message()), self._lane)
                if self._fitter.view.length > len(history.messages):
                    self._fitter.store(extend(history.tip, self._relay.message()), self._lane)
        except StoreError as error:
            log.warning("%s", error)
        finally:
            record.deferrals = self._deferrals(self._at_tip) if self._at_tip else []
            self._services.ledger.close(record)

    def _deferrals(self, view: View) -> list[tuple[int, int, int]]:
        context = self._fitter.context
        return [
            (entry.number, context.counter.message(context.messages[entry.number - 1]), context.size([entry]))
            for entry in view.entries
            if entry.form is Form.STUB and entry.number > self._stored.length
        ]

    def _keepalive(self) -> bytes:
        return self._relay.keepalive() if self._request.stream else b""
