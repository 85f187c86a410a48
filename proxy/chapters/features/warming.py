"""Getting a server's cache ready: just before a request, and while a person reads the reply to the last."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

from chapters.backends.model import ModelState
from chapters.backends.servers.prefill import Prefill
from chapters.conversation import habits
from chapters.conversation.message import Message
from chapters.dialects.base import Relay
from chapters.engine.engine import Engine
from chapters.engine.hooks import Addon
from chapters.engine.session import Session
from chapters.errors import ServerError
from chapters.features.slots import Slots, Visit
from chapters.window.budget import USUAL_ROOM
from chapters.window.view import Form

log = logging.getLogger(__name__)

_NEARLY_FULL = 0.25  # of the room left: a next turn seldom fits in less


class Warming(Addon):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._slots: WeakKeyDictionary[ModelState, Slots] = WeakKeyDictionary()
        self._under_way: WeakKeyDictionary[Session, tuple[Slots, Visit, bool]] = WeakKeyDictionary()

    async def sending(self, session: Session) -> None:
        model = session.model
        if not model.server.can_warm:
            return
        slots, visit = self._slots.setdefault(model.state, Slots()), self._visit(session)
        nudged = slots.needs_nudge(visit)
        with suppress(ServerError, LookupError):  # the request itself will bring out any real fault
            if nudged:
                await model.server.warm(model.api, None, Prefill())
            elif slots.needs_priming(visit):
                await _warm(session, (), self._engine.ledger.warming.begin(visit.conversation, awaited=True))
        slots.last = visit
        self._under_way[session] = slots, visit, nudged

    def replied(self, session: Session, relay: Relay) -> None:
        if session not in self._under_way:
            return
        slots, visit, nudged = self._under_way.pop(session)
        cached = relay.rounds[0].usage.cached
        if cached is not None:
            slots.learn(visit, nudged, cached)
        if _ends_turn_nearly_full(session, relay):
            self._engine.idle.finish(session.history.scope, lambda: self._continue_early(session, relay.message()))

    def _visit(self, session: Session) -> Visit:
        view, before = session.view, session.stored
        continued = view.entries[0].form is Form.TOC and view.entries[:1] != before.entries[:1]
        return Visit(
            conversation=session.history.conversation,
            header=view.header,
            header_tokens=session.context.budget.header,
            tokens=session.size.tokens,
            cached=before.gauge.tokens if before.header == view.header and not continued else 0,
            continued=continued,
            alone=self._engine.idle.requests == 1,
        )

    async def _continue_early(self, session: Session, reply: Message) -> None:
        """Continue now, so that the person's reading time pays for it."""
        before, conversation = session.size.tokens, session.history.conversation
        if await session.continue_after(reply):
            log.info("%s | continued %s -> %s between turns", conversation, f"{before:,}", f"{session.size.tokens:,}")
            read = self._engine.ledger.warming.begin(conversation, awaited=False)
            self._engine.idle.attempt(lambda: _warm(session, session.prompt.messages, read))


def _ends_turn_nearly_full(session: Session, relay: Relay) -> bool:
    incoming = session.job.incoming
    # An agent that has no tools ends every step as if it were a turn, and nobody reads those.
    is_read = bool(session.job.tools) or not habits.is_output(session.history.messages[-1])
    if relay.round.calls or not is_read or incoming.request.choices > 1 or incoming.attached:
        return False
    a_turn = min(session.context.budget.room, USUAL_ROOM) * _NEARLY_FULL
    return session.slack - (relay.round.usage.completion or 0) <= a_turn


async def _warm(session: Session, messages: Sequence[Message], read: Prefill) -> None:
    """Prefill the header and `messages`, as far as they stay the same whatever the user says next."""
    incoming, model = session.job.incoming, session.model
    prompts = (replace(session.prompt, messages=[*messages, Message("user", text)]) for text in "AB")
    one, other = (incoming.dialect.as_chat(incoming.request, prompt) for prompt in prompts)
    await model.server.warm(model.api, (one, other), read)
