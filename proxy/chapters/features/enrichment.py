"""Having a model label chapters. Its labels are kept beside a chapter, so no body and no view ever changes."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from chapters import codec
from chapters.backends.client import Client
from chapters.backends.servers import discover
from chapters.backends.servers.base import Api
from chapters.codec import Json
from chapters.dialects import sse
from chapters.dialects.base import server_error
from chapters.errors import ChaptersError, ServerError, StoreError
from chapters.features import labelling
from chapters.headers import JSON_TYPE, bearer
from chapters.search import notes
from chapters.settings import Settings
from chapters.store import artifacts, chapters, enrichments, portable, requests
from chapters.store.database import Store

# A server may have one cache for all requests, and does not say. So it is left alone until no conversation is live.
LIVE_SECONDS = 30 * 60

_PREVIEW_TOKENS = 1500
_PREVIEWED = 1 << 18  # bytes of the largest artifact
_LONGEST_ANSWER = 20_000  # characters
_WATCH = 0.1  # seconds between looks for a request in another process


@dataclass(frozen=True)
class Outcome:
    ref: str
    title: str | None = None
    failure: str | None = None


@dataclass(frozen=True)
class Progress:
    """`written` counts chapters by the model that labelled them. The others have only computed labels."""

    chapters: int
    written: dict[str, int]
    waiting: int
    failed: list[Outcome]


def report(store: Store, project: str) -> Progress:
    statuses = enrichments.statuses(store, project)
    written = Counter(each.model for each in statuses if each.model is not None and not each.failure)
    failed = [Outcome(each.ref, failure=each.failure) for each in statuses if each.failure]
    return Progress(len(statuses), dict(written), len(statuses) - written.total() - len(failed), failed)


def shares_server(settings: Settings) -> bool:
    """Whether enrichment would use the server that conversations use."""
    return len({_root(url) for url in (settings.upstream, settings.enrich_upstream or settings.upstream)}) == 1


def endangers_cache(store: Store, settings: Settings) -> bool:
    return shares_server(settings) and time.time() - requests.last_time(store) < LIVE_SECONDS


class Enricher:
    def __init__(self, store: Store, settings: Settings, client: Client) -> None:
        self._store = store
        self._settings = settings
        self._client = client
        key = settings.enrich_key or (settings.upstream_key if shares_server(settings) else "")
        self._headers = [JSON_TYPE, *bearer(key)]

    async def enrich(self, chapter_id: str) -> Outcome | None:
        """None for a chapter that has been forgotten. Cancelling it hangs up, which stops the server."""
        stored = await asyncio.to_thread(chapters.find, self._store, chapter_id)
        if stored is None:
            return None
        chapter = stored.chapter
        ref, model, fields, failure = f"{stored.conversation}/c{chapter.number}", await self._model(), None, None
        try:
            if not await asyncio.to_thread(artifacts.is_intact, self._store, stored.path, stored.sha):
                raise ChaptersError("Its file does not match its hash; see `chapters verify`.")
            text = await asyncio.to_thread(portable.of, self._store, chapter, largest=_PREVIEWED)
            body = await self._request(text, model)
            model, answer = await self._ask(body)
            fields = labelling.accepted(answer, text)
        except ChaptersError as error:
            if isinstance(error, ServerError | StoreError) and error.status != 400:
                raise  # not this chapter's fault, and the next would fare no better
            failure = codec.printable(str(error)[:300])
        await asyncio.to_thread(self._save, chapter_id, model, fields, failure)
        return Outcome(ref, fields["title"] if fields else None, failure)

    async def _model(self) -> str:
        """The one named, else the one last used, which a server that swaps models still has loaded."""
        if self._settings.enrich_model:
            return self._settings.enrich_model
        used = await asyncio.to_thread(requests.last_model, self._store) if shares_server(self._settings) else None
        if used is not None:
            return used
        try:
            return str((await self._client.json("GET", "/v1/models", self._headers))["data"][0]["id"])
        except (LookupError, TypeError) as error:
            raise ServerError("The server lists no model. Name one in enrich_model.") from error

    async def _request(self, text: portable.Portable, model: str) -> Json:
        server = await discover(Api(self._client, model, self._headers))
        tokens = min(_PREVIEW_TOKENS, server.window // 2 - labelling.ANSWER_TOKENS // 2 if server.window else 1000)
        body = await asyncio.to_thread(labelling.request, text, model, tokens)
        return body | server.no_thinking_fields | server.stream_fields  # thinking would use up the answer's tokens

    async def _ask(self, body: Json) -> tuple[str, str]:
        """The name that the model gives itself, and its answer."""
        model, answer, splitter = body["model"], "", sse.Splitter()
        headers = [*self._headers, (b"connection", b"close")]  # llama.cpp drops the socket after a stream
        async with self._client.open("POST", "/v1/chat/completions", headers, codec.dumps(body)) as reply:
            if reply.status != 200:
                raise await reply.error()
            async for chunk in reply.chunks:
                for data in (data for data in map(sse.data_of, splitter.feed(chunk)) if data.startswith(b"{")):
                    name, text = _delta(data)
                    model, answer = name or model, answer + text
                if len(answer) > _LONGEST_ANSWER:
                    break
        return model, answer

    def _save(self, chapter: str, model: str, fields: Json | None, failure: str | None) -> None:
        name = codec.printable(re.sub(r"^(?:[A-Za-z]:)?[/\\].*[/\\]", "", model))[:200]  # llama.cpp's is a file's path
        with self._store.transaction():
            enrichments.save(self._store, chapter, name, fields, failure)
            notes.outdate(self._store, chapter)


@asynccontextmanager
async def enricher(store: Store, settings: Settings) -> AsyncIterator[Enricher]:
    """It has a connection of its own, so that nothing of this lands on a tape."""
    client = Client(_root(settings.enrich_upstream or settings.upstream, canonical=False))
    try:
        yield Enricher(store, settings, client)
    finally:
        await client.close()


async def run(store: Store, settings: Settings, chosen: list[str], now: bool) -> AsyncIterator[Outcome]:
    """From outside the proxy, where a request is seen only by what it writes to the store."""
    if chosen and not now and endangers_cache(store, settings):
        raise ChaptersError(
            f"A conversation used this server in the last {LIVE_SECONDS // 60} minutes, and could lose its cache. "
            "Wait, name another server with --enrich-upstream, or add --now."
        )
    before = requests.last_time(store)
    async with enricher(store, settings) as model:
        for chapter in chosen:
            task = asyncio.create_task(model.enrich(chapter))
            while not (await asyncio.wait([task], timeout=_WATCH))[0]:
                if shares_server(settings) and requests.last_time(store) > before:
                    task.cancel()
                    await asyncio.wait([task])
                    raise ChaptersError("Stopped, because a conversation needs the model. What was written is kept.")
            outcome = task.result()
            if outcome:
                yield outcome
    sum(notes.steps(store))


def _delta(data: bytes) -> tuple[str, str]:
    try:
        event = codec.loads(data)
        if event.get("error"):
            raise server_error(event)
        texts = [choice["delta"].get("content") or "" for choice in event.get("choices") or ()]
        return str(event.get("model") or ""), "".join(texts)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ServerError("The server's answer is not a Chat Completions stream.") from error


def _root(url: str, canonical: bool = True) -> str:
    root = url.rstrip("/").removesuffix("/v1")
    return root.lower().replace("//localhost", "//127.0.0.1") if canonical else root
