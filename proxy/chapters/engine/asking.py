"""One round: a prompt sent to the server, and its answer read into the relay."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import count
from typing import Protocol

from chapters import codec
from chapters.backends.client import Reply
from chapters.backends.overflow import overflow_in, pool_is_full
from chapters.dialects import sse
from chapters.dialects.base import Relay
from chapters.engine.session import Session
from chapters.errors import NoAnswerError, ServerError
from chapters.headers import Headers
from chapters.usage.record import Record
from chapters.window.resuming import Allowance

_RETRIES = 4
_POOL_PAUSE = 0.5  # seconds, doubled at each retry


class Writer(Protocol):
    """The harness's end of a reply. Once it has `started`, a failure can only be reported within the stream."""

    headers: Headers
    started: bool

    async def write(self, data: bytes) -> None: ...

    async def end(self, data: bytes, stream: bool) -> None: ...

    def kept_alive(self, seconds: float, event: Callable[[], bytes]) -> AbstractContextManager[None]: ...


@dataclass(frozen=True)
class Ending:
    """How a round ended: after `generated` tokens, and perhaps `cut` short, which may have been `by_window`."""

    generated: int
    cut: bool
    by_window: bool


@dataclass(frozen=True)
class Asker:
    """Asks the server for the rounds of one reply, at `path`."""

    session: Session
    relay: Relay
    writer: Writer
    record: Record
    path: str

    async def ask(self, allows: int | None, with_hidden_tools: bool) -> Ending:
        """Ask for `allows` tokens at most, and again while the server's complaint is one that can be put right."""
        session = self.session
        if self._limit_field:
            allows = allows or session.model.window
        for attempt in count():
            await session.before_sending()
            allowance = Allowance(session.model.window, session.output_limit, allows)
            try:
                await self._send(allowance.limit, with_hidden_tools)
                break
            except ServerError as error:
                overflow = overflow_in(error, wanted_output=self.relay.request.fields.get("max_tokens") != b"0")
                if error.status in (502, 503):
                    session.model.forget()  # it may come back with another window
                if attempt == _RETRIES or self.relay.round.started or not (overflow or pool_is_full(error)):
                    raise
            self.record.refused()
            await (session.recover(overflow, attempt) if overflow else asyncio.sleep(_POOL_PAUSE * 2**attempt))
        ending = self._ending(allowance)
        if with_hidden_tools:  # otherwise the server counted another header than the view's
            session.learn(self.relay.answer, ending.generated, ending.by_window)
        return ending

    @property
    def _limit_field(self) -> str | None:
        """The field in which the server needs an output limit, whatever the harness sent."""
        return self.session.model.server.limit_fields.get(self.session.job.incoming.dialect.name)

    def _ending(self, allowance: Allowance) -> Ending:
        answer = self.relay.answer
        prompt, counted = answer.usage.prompt or self.session.size.tokens, answer.usage.completion
        if not self.relay.REPORTS_CUTS:
            answer.cut_short |= allowance.is_used_up(prompt, counted or 0)
        cut = answer.cut_short
        by_window = cut and allowance.blames_window(prompt, counted)
        guessed = allowance.limit if by_window else 0
        return Ending(counted or guessed or self.session.context.counter.message(answer.message()), cut, by_window)

    async def _send(self, limit: int, with_hidden_tools: bool) -> None:
        session, relay = self.session, self.relay
        request, model = relay.request, session.model
        prompt = session.prompt if with_hidden_tools else replace(session.prompt, tools=())
        extras = model.server.stream_fields if request.stream else {}
        if self._limit_field:
            request = replace(request, fields=request.fields | {self._limit_field: b"%d" % limit})
        body = codec.scrub(session.job.incoming.dialect.body(request, prompt, limit, extras))
        relay.begin()
        self.record.sending(prompt, session.view, session.size.tokens, relay.round, model.window)
        self.record.server = model.server
        await session.refuse_if_cut()
        async with model.generate(self.path, body, session.history.conversation, request.stream) as reply:
            self.writer.headers = reply.headers
            if reply.status != 200:
                raise await reply.error()
            try:
                if request.stream:
                    await self._relay_stream(reply)
                else:
                    relay.whole(await reply.read())
            except (ValueError, LookupError, TypeError, AttributeError) as error:
                raise NoAnswerError("The model server's answer is not in the API's shape", repr(error)) from error
        if not relay.answer.complete:
            raise NoAnswerError("The model server ended its answer before it was complete.")

    async def _relay_stream(self, reply: Reply) -> None:
        relay, events = self.relay, sse.Splitter()
        async for chunk in reply.chunks:
            output: list[bytes] = []
            try:
                for event in events.feed(chunk):
                    output.append(relay.event(event))
            finally:  # text that came just before an error is still the harness's
                await self.writer.write(b"".join(output))
            if relay.round.started:
                self.record.generating()
