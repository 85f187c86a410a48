"""Having a model label chapters and describe images. Its words are kept apart, so no file and no view ever changes."""

import asyncio
import re
import time
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from chapters import codec
from chapters.backends.client import Client
from chapters.backends.servers import discover
from chapters.backends.servers.base import Api, Server
from chapters.codec import Json
from chapters.dialects import sse
from chapters.dialects.base import server_error
from chapters.errors import ChaptersError, ServerError, StoreError
from chapters.features import describing, labelling
from chapters.headers import JSON_TYPE, bearer
from chapters.search import notes
from chapters.settings import Settings
from chapters.store import artifacts, blobs, chapters, descriptions, enrichments, portable, requests
from chapters.store.database import Store
from chapters.store.descriptions import Image
from chapters.window import captions

# A server may have one cache for all requests, and does not say. So it is left alone until no conversation is live.
LIVE_SECONDS = 30 * 60

_PREVIEW_TOKENS = 1500
_PREVIEWED = 1 << 18  # bytes of the largest artifact
_LONGEST_ANSWER = 20_000  # characters
_WATCH = 0.1  # seconds between looks for a request in another process
_ALTERED = "Its file does not match its hash; see `chapters verify`."


@dataclass(frozen=True)
class Outcome:
    """What became of a chapter, or of the `image` with this id, whose `title` is its description."""

    ref: str
    title: str | None = None
    failure: str | None = None
    image: str | None = None


@dataclass(frozen=True)
class Tally:
    """`written` counts by the model that wrote them."""

    written: dict[str, int]
    waiting: int
    failed: list[Outcome]


@dataclass(frozen=True)
class Progress:
    """`written` counts chapters by the model that labelled them. The others have only computed labels."""

    chapters: int
    written: dict[str, int]
    waiting: int
    failed: list[Outcome]
    images: Tally


def report(store: Store, project: str) -> Progress:
    statuses = enrichments.statuses(store, project)
    labels = _tally(statuses)
    images = _tally(descriptions.statuses(store, project))
    return Progress(len(statuses), labels.written, labels.waiting, labels.failed, images)


def waiting(store: Store, project: str, retry: bool = False, limit: int | None = None) -> list[str | Image]:
    """Return the ids of the chapters that are to be labelled and then the images to be described, `limit` of each."""
    return [*enrichments.waiting(store, project, retry)[:limit], *descriptions.waiting(store, project, retry)[:limit]]


def _tally(statuses: Sequence[enrichments.Status]) -> Tally:
    written = Counter(each.model for each in statuses if each.model is not None and not each.failure)
    failed = [Outcome(each.ref, failure=each.failure) for each in statuses if each.failure]
    return Tally(dict(written), len(statuses) - written.total() - len(failed), failed)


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
        self._blindness: dict[str, str] = {}  # why each model that was tested cannot see; empty if it can

    async def enrich(self, subject: str | Image) -> Outcome | None:
        """None for a chapter or an image that has been forgotten. Cancelling it hangs up, which stops the server."""
        return await (self._describe(subject) if isinstance(subject, Image) else self._label(subject))

    async def _label(self, chapter_id: str) -> Outcome | None:
        stored = await asyncio.to_thread(chapters.find, self._store, chapter_id)
        if stored is None:
            return None
        chapter = stored.chapter
        ref, model, fields, failure = f"{stored.conversation}/c{chapter.number}", await self._model(), None, None
        try:
            if not await asyncio.to_thread(artifacts.is_intact, self._store, stored.path, stored.sha):
                raise ChaptersError(_ALTERED)
            text = await asyncio.to_thread(portable.of, self._store, chapter, largest=_PREVIEWED)
            server = await self._server(model)
            tokens = min(_PREVIEW_TOKENS, server.window // 2 - labelling.ANSWER_TOKENS // 2 if server.window else 1000)
            model, answer = await self._ask(server, await asyncio.to_thread(labelling.request, text, model, tokens))
            fields = labelling.accepted(answer, text)
        except ChaptersError as error:
            if isinstance(error, ServerError | StoreError) and error.status != 400:
                raise  # not this chapter's fault, and the next would fare no better
            failure = codec.printable(str(error)[:300])
        await asyncio.to_thread(self._save, chapter_id, model, fields, failure)
        return Outcome(ref, fields["title"] if fields else None, failure)

    async def _describe(self, image: Image) -> Outcome | None:
        if not await asyncio.to_thread(descriptions.exists, self._store, image):
            return None
        known = await asyncio.to_thread(descriptions.of_same_image, self._store, image)
        model, text = known or (await self._model(), None)
        failure = None
        try:
            if not known:
                model, text = await self._look_at(image, model)
        except ChaptersError as error:
            if isinstance(error, ServerError) and not describing.refuses_image(error):
                raise  # not this image's fault
            failure = codec.printable(str(error)[:300])
        await asyncio.to_thread(self._save_description, image, _name(model), text, failure)
        return Outcome(image.ref, text, failure, image.id)

    async def _look_at(self, image: Image, model: str) -> tuple[str, str]:
        """The name that the model gives itself, and its description."""
        data = await asyncio.to_thread(blobs.get, self._store, image.sha)
        server = await self._server(model)
        if model not in self._blindness:
            self._blindness[model] = await self._test_sight(server, model)
        if self._blindness[model]:
            raise ChaptersError(f"The model cannot see: {self._blindness[model]}")
        name, answer = await self._ask(server, await asyncio.to_thread(describing.request, data, image.mime, model))
        return name, describing.accepted(answer)

    async def _test_sight(self, server: Server, model: str) -> str:
        """Why the model cannot see, or nothing if it can."""
        try:
            _, answer = await self._ask(server, describing.sight_test(model))
        except ServerError as error:
            if not describing.refuses_image(error):
                raise
            return str(error)
        return "" if describing.has_seen(answer) else "it did not name the colour of a test image."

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

    async def _server(self, model: str) -> Server:
        return await discover(Api(self._client, model, self._headers))

    async def _ask(self, server: Server, request: Json) -> tuple[str, str]:
        """The name that the model gives itself, and its answer."""
        body = request | server.no_thinking_fields | server.stream_fields  # thinking would use up the answer's tokens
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
        with self._store.transaction():
            enrichments.save(self._store, chapter, _name(model), fields, failure)
            notes.outdate(self._store, chapter)

    def _save_description(self, image: Image, model: str, text: str | None, failure: str | None) -> None:
        with self._store.transaction():
            if descriptions.save(self._store, image, model, text, failure) and text:
                place = image.project, image.sha, f"m{image.number}", time.time(), image.number, image.number
                note = notes.Note(*place, owner=image.owner, key=image.key, conversation=image.conversation)
                notes.add(self._store, note, f"[artifact {image.id}] {captions.caption(text, model)}")


@asynccontextmanager
async def enricher(store: Store, settings: Settings) -> AsyncIterator[Enricher]:
    """It has a connection of its own, so that nothing of this lands on a tape."""
    client = Client(_root(settings.enrich_upstream or settings.upstream, canonical=False))
    try:
        yield Enricher(store, settings, client)
    finally:
        await client.close()


async def run(store: Store, settings: Settings, chosen: Sequence[str | Image], now: bool) -> AsyncIterator[Outcome]:
    """From outside the proxy, where a request is seen only by what it writes to the store."""
    if chosen and not now and endangers_cache(store, settings):
        raise ChaptersError(
            f"A conversation used this server in the last {LIVE_SECONDS // 60} minutes, and could lose its cache. "
            "Wait, name another server with --enrich-upstream, or add --now."
        )
    before = requests.last_time(store)
    async with enricher(store, settings) as model:
        for subject in chosen:
            task = asyncio.create_task(model.enrich(subject))
            while not (await asyncio.wait([task], timeout=_WATCH))[0]:
                if shares_server(settings) and requests.last_time(store) > before:
                    task.cancel()
                    await asyncio.wait([task])
                    raise ChaptersError("Stopped, because a conversation needs the model. What was written is kept.")
            outcome = task.result()
            if outcome:
                yield outcome
    sum(notes.steps(store))


def _name(model: str) -> str:
    """A model's name for a label. llama.cpp's is the path of a file."""
    return codec.printable(re.sub(r"^(?:[A-Za-z]:)?[/\\].*[/\\]", "", model))[:200]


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
