"""One request from a harness, from its arrival to the last byte of its reply. This only puts the steps in order."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager
from itertools import count
from typing import Protocol

from chapters import codec
from chapters.backends.client import Reply
from chapters.backends.overflow import overflow_in, pool_is_full
from chapters.conversation.message import Message
from chapters.dialects import sse
from chapters.engine.engine import Engine, Job
from chapters.engine.hidden import GAVE_UP, Lookups
from chapters.engine.session import Session
from chapters.errors import ServerError, StoreError, reportable
from chapters.headers import Headers
from chapters.store import compactions
from chapters.usage.record import Record

log = logging.getLogger(__name__)

_RETRIES = 4
_POOL_PAUSE = 0.5  # seconds, doubled at each retry


class Writer(Protocol):
    """The harness's end of a reply. Once it has `started`, a failure can only be reported within the stream."""

    headers: Headers
    started: bool

    async def write(self, data: bytes) -> None: ...

    async def end(self, data: bytes, stream: bool) -> None: ...

    def kept_alive(self, seconds: float, event: Callable[[], bytes]) -> AbstractContextManager[None]: ...


class Exchange:
    """`path` and `headers` are what the server is to be asked with. `began` is when the request arrived."""

    def __init__(self, engine: Engine, job: Job, writer: Writer, path: str, headers: Headers, began: float) -> None:
        self._engine = engine
        self._job = job
        self._request = job.incoming.request
        self._writer = writer
        self._path = path
        self._headers = headers
        self._relay = job.incoming.dialect.relay(self._request, [hidden.tool.name for hidden in job.tools])
        self._record = Record(job.incoming.history, self._request.model, began)

    async def run(self) -> None:
        engine, relay, writer = self._engine, self._relay, self._writer
        for addon in engine.addons:
            text = await addon.answer(self._job.incoming, self._job.stored, self._headers)
            if text is not None:
                await writer.end(relay.say(text) + relay.finish(), self._request.stream)
                return

        session, status = None, 200
        engine.ledger.open(self._record)
        try:
            with writer.kept_alive(engine.settings.keepalive_seconds, self._keepalive):
                session = Session(engine, self._job, await engine.backend.model(self._request.model, self._headers))
                await session.admit()
                for addon in engine.addons:
                    await addon.sending(session)
                await self._converse(session)
            last = relay.finish()
        except (asyncio.CancelledError, ConnectionError):
            status = 499
            raise
        except Exception as caught:
            error = reportable(caught)
            status = error.status
            if not writer.started:
                raise error from None
            last = relay.failure(error)
        finally:
            await asyncio.shield(asyncio.to_thread(self._save, session, status))
        await writer.end(last, self._request.stream)
        if session and status == 200:
            for addon in engine.addons:
                addon.replied(session, relay)

    async def _converse(self, session: Session) -> None:
        """Ask the model, and answer its hidden calls, until it has something for the harness."""
        relay, lookups = self._relay, Lookups(session)
        for rounds in count():
            await self._ask(session)
            said = relay.round.message()
            real = tuple(call for call in said.calls if call.name not in relay.hidden)
            hidden = () if relay.round.cut_short else tuple(call for call in said.calls if call.name in relay.hidden)
            if not (hidden or rounds):
                return
            if hidden and not real and lookups.has_refused:
                break
            said = said.but(calls=hidden + real)  # hidden calls first, since their answers precede the harness's
            answers = await asyncio.to_thread(lookups.answers, said, hidden) if hidden else []
            self._record.recalls = lookups.recalls
            if real or not hidden:
                session.add_last_round(said, answers)
                return
            if not await session.add_hidden_round(said, answers, lookups.may_continue):
                break
        await self._give_up(session, said.text)

    async def _give_up(self, session: Session, said: str) -> None:
        if self._request.structured:  # a sentence would not be in the format that was asked for
            raise ServerError(f"The model did not answer. {GAVE_UP}")
        await self._writer.write(self._relay.say(GAVE_UP))
        session.add_last_round(Message("assistant", f"{said}\n\n{GAVE_UP}".strip()))

    async def _ask(self, session: Session) -> None:
        """One round, tried again while the server's complaint is one that can be put right."""
        for attempt in count():
            await session.before_sending()
            try:
                await self._send(session)
                return
            except ServerError as error:
                overflow = overflow_in(error)
                if error.status in (502, 503):
                    session.model.forget()  # it may come back with another window
                if attempt == _RETRIES or self._relay.round.started or not (overflow or pool_is_full(error)):
                    raise
            self._record.refused()
            await (session.recover(overflow, attempt) if overflow else asyncio.sleep(_POOL_PAUSE * 2**attempt))

    async def _send(self, session: Session) -> None:
        request, relay, model = self._request, self._relay, session.model
        prompt, limit = session.prompt, session.output_limit
        extras = model.server.stream_fields if request.stream else {}
        body = codec.scrub(self._job.incoming.dialect.body(request, prompt, limit, extras))
        relay.begin()
        self._record.sending(prompt, session.view, session.size.tokens, relay.round, model.window)
        async with model.generate(self._path, body, session.history.conversation, request.stream) as reply:
            self._writer.headers = reply.headers
            if reply.status != 200:
                raise await reply.error()
            try:
                if request.stream:
                    await self._relay_stream(reply)
                else:
                    relay.whole(await reply.read())
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise ServerError(f"The model server's answer is not in the API's shape: {error!r}") from error
        if not relay.round.complete:
            raise ServerError("The model server ended its answer before it was complete.")
        session.learn(relay.round, limit)

    async def _relay_stream(self, reply: Reply) -> None:
        relay, events = self._relay, sse.Splitter()
        async for chunk in reply.chunks:
            output: list[bytes] = []
            try:
                for event in events.feed(chunk):
                    output.append(relay.event(event))
            finally:  # text that came just before an error is still the harness's
                await self._writer.write(b"".join(output))
            if relay.round.started:
                self._record.generating()

    def _save(self, session: Session | None, status: int) -> None:
        """Store what the next request will need, and then report the request. This blocks."""
        reply = self._relay.message() if status == 200 else None
        try:
            if session:
                self._record.fitted(session.continuations, session.overflows, session.deferrals())
                self._record.saved(session.save(reply))
            if reply:
                compactions.note_summary(self._engine.store, self._job.incoming.history, reply)
        except StoreError as error:
            log.warning("%s", error)
        finally:
            self._engine.ledger.close(self._record, status)

    def _keepalive(self) -> bytes:
        return self._relay.keepalive() if self._request.stream else b""


async def count_tokens(engine: Engine, job: Job, headers: Headers) -> int:
    """The size of the view that a request would be sent as. The view is decided and then thrown away."""
    session = Session(engine, job, await engine.backend.model(job.incoming.request.model, headers))
    await session.admit()
    await session.measure(exactly=True)
    return session.size.tokens
