"""A real proxy on a scratch store, and the harness that sends it a transcript."""

import asyncio
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

import msgspec

from chapters import codec
from chapters.backends.client import Client
from chapters.conversation.message import Message
from chapters.dialects import DIALECTS
from chapters.dialects.base import Prompt
from chapters.dialects.chat import prompt_fields
from chapters.errors import ChaptersError, ServerError
from chapters.features.transcripts.transcript import Transcript
from chapters.headers import JSON_TYPE, Headers, bearer
from chapters.http.run import running
from chapters.settings import Settings
from chapters.store.database import Store
from chapters.testing.simulator import Scripted
from chapters.usage import report
from chapters.usage.report import RequestStats

THINKING_SECONDS = 30  # that a person takes over a reply, during which the server is free
# Whatever would reach beyond the scratch proxy, or change what it is.
_APART = ("host", "key", "project", "shadow", "record", "replay", "enrich")


@dataclass(frozen=True)
class Stage:
    dashboard: str
    store: Store
    server: Scripted
    client: Client
    headers: Headers

    async def ask(self, transcript: Transcript, at: int, model: str, first: Sequence[Message] = ()) -> float:
        """Send the history before message `at`. The model says `first`, then that message. Returns the seconds."""
        reply = transcript.messages[at]
        self.server.script.clear()
        self.server.script.extend([*first, reply])
        self.server.used.clear()
        fields = prompt_fields(Prompt(transcript.header, transcript.messages[:at])) | {"model": codec.dumps(model)}
        before, began = asyncio.all_tasks(), time.monotonic()
        try:
            await self.client.json("POST", DIALECTS["chat"].path, self.headers, codec.join_object(fields))
        except ServerError as error:
            raise ChaptersError(f"The request for message m{at + 1} of {transcript.name} failed: {error}") from error
        seconds = time.monotonic() - began
        # While the person reads, the proxy gets on with whatever the request set going.
        while not reply.calls and (started := asyncio.all_tasks() - before):
            if (await asyncio.wait(started, timeout=THINKING_SECONDS))[1]:
                break
        return seconds

    def reports(self, latest: int) -> list[RequestStats]:
        return report.latest(self.store, latest)


@asynccontextmanager
async def staged(settings: Settings, server: Scripted, api_key: str = "") -> AsyncIterator[Stage]:
    headers = [JSON_TYPE, *bearer(api_key)]
    with tempfile.TemporaryDirectory(prefix="chapters-", ignore_cleanup_errors=True) as scratch:
        defaults = {name: getattr(Settings(), name) for name in _APART}
        settings = msgspec.structs.replace(settings, store=scratch, **defaults)
        async with running(settings, server) as proxy:
            client = Client(proxy.address)
            try:
                yield Stage(proxy.link, Store(settings.store_path, readonly=True), server, client, headers)
            finally:
                await client.close()
