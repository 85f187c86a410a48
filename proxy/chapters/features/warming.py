"""Getting llama.cpp's cache ready: just before a request, and while a person reads the reply to the last."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from chapters.backends.model import Model
from chapters.backends.prefill import Prefill
from chapters.backends.slots import Visit
from chapters.conversation import habits
from chapters.conversation.message import Message
from chapters.dialects.base import Prompt, Relay
from chapters.engine.intake import HarnessRequest
from chapters.engine.services import Services
from chapters.engine.session import Fitter
from chapters.errors import ServerError
from chapters.window.budget import USUAL_ROOM
from chapters.window.view import Form, View

log = logging.getLogger(__name__)

_NEARLY_FULL = 0.25  # of the room left: a next turn seldom fits in less


@asynccontextmanager
async def prepared(services: Services, model: Model, fitter: Fitter, before: View, relay: Relay) -> AsyncIterator[None]:
    """Surrounds a request's first round. `before` is the view that the request started from."""
    if not (services.settings.warm and model.is_llama):
        yield
        return
    slots, view = model.knowledge.slots, fitter.view
    continued = view.entries[0].form is Form.TOC and view.entries[:1] != before.entries[:1]
    cached = before.gauge.tokens if before.header == view.header and not continued else 0
    alone = services.idle.requests == 1
    conversation, header_tokens = fitter.arrival.history.conversation, fitter.context.budget.header
    visit = Visit(conversation, view.header, header_tokens, fitter.size.tokens, cached, continued, alone)
    nudged = slots.needs_nudge(visit)
    with suppress(ServerError, LookupError):  # the request itself will bring out any real fault
        if nudged:
            await model.nudge()
        elif slots.needs_priming(visit):
            read = services.ledger.warming.begin(conversation, awaited=True)
            await _warm(model, fitter.arrival, replace(fitter.prompt, messages=()), read)
    slots.last = visit
    yield
    if relay.round.usage.cached is not None:
        slots.learn(visit, nudged, relay.round.usage.cached)


def continue_early(services: Services, model: Model, fitter: Fitter, relay: Relay, lane: str) -> None:
    """A turn that ends near the limit continues at once, so that the person's reading time pays for it."""
    arrival, round_ = fitter.arrival, relay.round
    history = arrival.history
    # An agent that has no tools ends every step as if it were a turn, and nobody reads those.
    turn_ended = not round_.calls and (fitter.tools or not habits.is_output(history.messages[-1]))
    if not (services.settings.warm and model.is_llama and turn_ended and arrival.request.choices <= 1):
        return
    a_turn = min(fitter.context.budget.room, USUAL_ROOM) * _NEARLY_FULL
    if arrival.attached or fitter.slack - (round_.usage.completion or 0) > a_turn:
        return

    async def decide() -> None:
        before = fitter.size.tokens
        key = await asyncio.to_thread(fitter.add_reply, relay.message())
        await fitter.continue_()
        if fitter.view.entries[-1].form is not Form.TOC:  # the reply is not in the store until the harness returns it
            await asyncio.to_thread(fitter.store, key, lane)
            log.info(
                "%s | continued %s -> %s between turns", history.conversation, f"{before:,}", f"{fitter.size.tokens:,}"
            )
            read = services.ledger.warming.begin(history.conversation, awaited=False)
            services.idle.attempt(lambda: _warm(model, arrival, fitter.prompt, read))

    services.idle.finish(history.scope, decide)


async def _warm(model: Model, arrival: HarnessRequest, prompt: Prompt, read: Prefill) -> None:
    """Prefill all of `prompt` that stays the same whatever the user says next."""
    prompts = (replace(prompt, messages=[*prompt.messages, Message("user", text)]) for text in "AB")
    one, other = (arrival.dialect.as_chat(arrival.request, each) for each in prompts)
    await model.warm(one, other, read)
