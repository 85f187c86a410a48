"""Continuing when a turn ends near the limit, so that the server prefills while the person reads."""

import asyncio
import logging
from dataclasses import replace

from proxy.backends.model import Model
from proxy.conversation import habits
from proxy.conversation.message import Message
from proxy.dialects.base import Relay
from proxy.server.fitting import Fitter
from proxy.server.services import Services
from proxy.window.view import Form

log = logging.getLogger(__name__)

NEARLY_FULL = 0.25  # of the room left: a next turn seldom fits in less


def continue_early(services: Services, model: Model, fitter: Fitter, relay: Relay, lane: str) -> None:
    arrival, round_ = fitter.arrival, relay.round
    history = arrival.history
    # An agent that has no tools ends every step as if it were a turn, and nobody reads those.
    turn_ended = not round_.calls and (fitter.tools or not habits.is_output(history.messages[-1]))
    if not (services.settings.warm and model.is_llama and turn_ended and arrival.request.choices <= 1):
        return
    if arrival.attached or fitter.slack - (round_.usage.completion or 0) > fitter.context.budget.room * NEARLY_FULL:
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
            services.idle.attempt(warm)

    async def warm() -> None:
        prompt = fitter.prompt
        one, other = (replace(prompt, messages=[*prompt.messages, Message("user", text)]) for text in "AB")
        await model.warm(arrival.dialect.as_chat(arrival.request, one), arrival.dialect.as_chat(arrival.request, other))

    services.idle.finish(history.scope, decide)
