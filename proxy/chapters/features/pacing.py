"""Following the machine: continuing once depth costs more than a continuation, and carrying what it can read soon."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

import msgspec
from cachetools import FIFOCache

from chapters.conversation import activity
from chapters.dialects.base import Relay, Usage
from chapters.engine.engine import Engine
from chapters.engine.hooks import Addon
from chapters.engine.session import Session
from chapters.errors import StoreError
from chapters.features import speeds
from chapters.features.speeds import Measurements
from chapters.window import speed, toc
from chapters.window.carry import selection
from chapters.window.context import Brief, Context
from chapters.window.reasons import Reason
from chapters.window.speed import Speeds
from chapters.window.view import Form

_SAVE_EVERY = 30.0  # seconds
_MODELS = 64
_NEARLY_FULL = 0.8  # of the limit; a cut this close to it saves too little to be worth what is forgotten


def depth_limit(measured: Speeds, context: Context, request: int = 0, table: int = 0) -> int | None:
    """Return the prompt size past which a view is continued for speed, or None if it is to fill the window.

    A continuation also keeps the tokens of the current `request`, and is taken to leave no fewer than the view's
    `table` of contents has. Without those, a long request or long instructions would be cut again at every step.
    """
    budget = context.budget
    carried = selection.allowance(context, budget.room)
    carried = min(carried, speed.most_to_carry(measured, budget.header) or carried)
    left = max(carried + request, table)
    limit = speed.break_even(measured, budget.header + left, left)
    return limit if limit and limit < budget.limit * _NEARLY_FULL and not context.settings.fill_window else None


def _tokens_read(usage: Usage) -> int | None:
    """Return the tokens that the server says it read. "None cached" may mean "not measured", unless it has timings."""
    is_measured = usage.cached or usage.prefill_seconds
    return max((usage.prompt or 0) - (usage.cached or 0), 1) if is_measured else None


class Pacing(Addon):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._measured: FIFOCache[str, Measurements] = FIFOCache(_MODELS)
        self._unsaved: set[str] = set()
        self._sent: WeakKeyDictionary[Session, tuple[float, bool]] = WeakKeyDictionary()
        with suppress(StoreError):
            self._measured.update(speeds.load(engine.store, engine.settings.server_root))
        self._fitted: FIFOCache[str, Speeds] = FIFOCache(_MODELS)
        self._fitted.update({model: measured.speeds() for model, measured in self._measured.items()})

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(_SAVE_EVERY)
                await self._save()
        finally:
            await self._save()

    def brief(self, brief: Brief, session: Session) -> Brief:
        return replace(brief, most_tokens=speed.most_to_carry(self._speeds(session), session.context.budget.header))

    async def sending(self, session: Session) -> None:
        if self._is_too_deep(session):
            await session.continue_(Reason.SPEED)
        self._sent[session] = time.monotonic(), self._engine.idle.requests == 1

    def replied(self, session: Session, relay: Relay) -> None:
        began, was_alone = self._sent.pop(session, (0.0, False))
        usage, before = relay.rounds[0].usage, session.stored.gauge.tokens
        if not usage.prompt:
            return
        grown = usage.prompt - before if before and not session.continuations and usage.prompt > before else None
        is_clean = was_alone and self._engine.idle.requests == 1 and len(relay.rounds) == 1 and not session.overflows
        measured = self._measured.setdefault(session.model.name, Measurements())
        read = _tokens_read(usage) or grown
        if grown:
            measured.grew(min(read or grown, grown), usage.completion or 0)
        if measured.add(usage, read, time.monotonic() - began if is_clean else None):
            self._fitted[session.model.name] = measured.speeds()
            self._unsaved.add(session.model.name)

    def _speeds(self, session: Session) -> Speeds:
        return self._fitted.get(session.model.name) or Speeds()

    def _is_too_deep(self, session: Session) -> bool:
        """Whether to continue for speed. Never on a retry, which must get the view that it had."""
        is_new = session.stored.length < len(session.history.messages) and not session.continuations
        if session.size.tokens < speed.SHALLOWEST_CUT or not is_new:
            return False
        context, entries = session.context, session.view.entries
        reply = activity.newest_reply(context.messages)
        request = context.size(toc.kept_messages(reply, context.budget.room, context))
        table = context.size(entry for entry in entries[:1] if entry.form is Form.TOC)
        limit = depth_limit(self._speeds(session), context, request, table)
        newest_step = context.size(entry for entry in entries if entry.number >= reply)
        # The newest step stays, so only what lies before it can be saved.
        return bool(limit and session.size.tokens - newest_step > limit and session.history.durable)

    async def _save(self) -> None:
        changed = {
            model: msgspec.json.encode(self._measured[model]) for model in self._unsaved if model in self._measured
        }
        self._unsaved.clear()
        if changed:
            with suppress(StoreError):  # speeds are soon measured again
                await asyncio.to_thread(speeds.save, self._engine.store, self._engine.settings.server_root, changed)
