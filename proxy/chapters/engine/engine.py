"""The long-lived parts of a running proxy."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from chapters.backends.client import Client, Transport
from chapters.backends.model import Backend
from chapters.backends.tokenizer import load_tokenizer
from chapters.conversation.identity import Scope
from chapters.dialects.base import Dialect
from chapters.engine import hidden
from chapters.engine.hooks import Addon, Change, HiddenTool
from chapters.engine.idle import Idle, logged
from chapters.engine.intake import HarnessRequest, Intake
from chapters.settings import Settings
from chapters.store.database import Store
from chapters.store.views import Views, variant_of
from chapters.usage.ledger import Ledger
from chapters.window import staleness
from chapters.window.view import Gauge, View


@dataclass(frozen=True)
class Job:
    """A request with all that was looked up for it: the view that its history last had, and what addons bring.

    That view `is_outdated` if its TOC shows what the client has changed since. `readings` tell of clocks in it.
    """

    incoming: HarnessRequest
    tools: Sequence[HiddenTool]
    stored: View | None = None
    changes: Sequence[Change] = ()
    is_outdated: bool = False
    readings: str = ""

    @property
    def variant(self) -> str:
        """Which of the history's views this is."""
        return variant_of(self.incoming.request.model, bool(self.tools))


class Engine:
    """Everything that outlives a request. `transport` carries its calls to the model server."""

    def __init__(self, settings: Settings, transport: Transport | None = None) -> None:
        tokenizer = load_tokenizer(settings.tokenizer) if settings.tokenizer else None
        client = Client(settings.server_root, transport, settings.key, settings.upstream_key)
        self.settings = settings
        self.store = Store(settings.store_path)
        self.views = Views(self.store)
        self.backend = Backend(client, settings.window, tokenizer)
        self.ledger = Ledger(self.store)
        self.idle = Idle()
        self.addons: list[Addon] = []
        self._intake = Intake(self.store)
        self._background: asyncio.Task[None] | None = None

    def look_up(self, dialect: Dialect, scope: Scope, body: bytes, keep: bool = True) -> Job | None:
        """Parse a request and find its past; None if it holds no conversation. This blocks.

        Unless `keep` is set, it leaves no trace in the store.
        """
        incoming = self._intake.take(dialect, scope, body, keep)
        if incoming is None:
            return None
        history = incoming.history
        offered = [hidden.RECALL, *(tool for addon in self.addons for tool in addon.tools())]
        job = Job(incoming, offered if hidden.can_offer(incoming.request) else ())
        stored = self.views.latest(history, job.variant)
        if stored and not any(message.from_model for message in history.messages):
            # Many conversations begin with the same words. Each gets today's header and rules.
            stored = View(incoming.request.header, gauge=Gauge(reply=stored.gauge.reply))
        elif stored:
            fresh = staleness.refreshed(stored, history)
            stored, job = fresh.view, replace(job, is_outdated=fresh.is_outdated, readings=fresh.note)
        changes = (addon.change(incoming, stored) for addon in self.addons)
        return replace(job, stored=stored, changes=[change for change in changes if change])

    def start(self) -> None:
        """Start the addons' background work, unless it is running."""
        if self._background is None or self._background.done():
            self._background = asyncio.create_task(self._run())

    async def stop(self) -> None:
        """Finish what must be finished, and close the transport. A tape reports its misses here."""
        if self._background:
            self._background.cancel()
            await asyncio.wait([self._background])
            if not self._background.cancelled():
                self._background.result()

    async def _run(self) -> None:
        """Cleaning up is part of the task, since an app that is mounted in another is stopped only by its loop."""
        try:
            async with asyncio.TaskGroup() as group:
                for addon in self.addons:
                    group.create_task(logged(addon.run))
                await asyncio.Event().wait()
        finally:
            await self.idle.close()
            await self.backend.client.close()
