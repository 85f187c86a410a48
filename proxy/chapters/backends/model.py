"""One model on the server: its window, and a count of any prompt by the best means there is."""

import asyncio
import random
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from chapters import codec
from chapters.backends.discovery import Found, discover
from chapters.backends.prefill import Prefill
from chapters.backends.slots import Slots
from chapters.backends.tokenizer import Tokenizer
from chapters.backends.transport import Call, Reply, Transport
from chapters.codec import Json
from chapters.conversation.message import CALL_OVERHEAD, MESSAGE_OVERHEAD
from chapters.dialects.base import Request
from chapters.dialects.chat import read_message
from chapters.errors import ChaptersError, ServerError
from chapters.prefix import shared_length
from chapters.settings import Settings

ChatFields = Mapping[str, bytes]
V = TypeVar("V")

_REMEMBERED = 256
# vLLM's router reads the first three, in this order. SGLang's reads the last.
_AFFINITY = ("x-session-id", "x-user-id", "x-tenant-id", "x-smg-routing-key")
_WARM_MARGIN = 8  # tokens at the end of a prefix, which may merge with the text that follows
_ORDINARY_TOKENS = range(1000, 5000)


@dataclass
class Knowledge:
    """What outlives a request. `learned` is a smaller window that only an error revealed."""

    found: Found
    learned: int | None = None
    counts: dict[str, int] = field(default_factory=dict)
    slots: Slots = field(default_factory=Slots)


class Backend:
    """The server behind the proxy. It is first asked about a model when a request names one, so it can start later."""

    def __init__(self, transport: Transport, settings: Settings, tokenizer: Tokenizer | None = None) -> None:
        self.transport = transport
        self.settings = settings
        self.tokenizer = tokenizer
        self.known: dict[str, Knowledge] = {}

    async def model(self, name: str, headers: Mapping[str, str]) -> "Model":
        model = Model(self, name, headers, self.known.get(name) or Knowledge(Found()))
        found = model.knowledge.found
        if name not in self.known or not found.lasts or not (found.window or self.settings.window):
            await model.rediscover()
        return model

    def forget(self, name: str) -> None:
        self.known.pop(name, None)


class Model:
    """A model as one request sees it, since every call to the server carries that request's API key."""

    def __init__(self, backend: Backend, name: str, headers: Mapping[str, str], knowledge: Knowledge) -> None:
        self._backend = backend
        self._headers = {**headers, "content-type": "application/json"}
        self.name = name
        self.knowledge = knowledge

    @property
    def window(self) -> int:
        sizes = self.knowledge.found.window, self.knowledge.learned, self._backend.settings.window
        if not any(sizes):
            problem = f" ({self.knowledge.found.problem})" if self.knowledge.found.problem else ""
            raise ChaptersError(
                f"The model server does not report a context window for {self.name!r}{problem}, and chapters never "
                "guesses one. Check the model's name, or start `chapters serve` with --window N.",
                code="window_unknown",
            )
        return min(filter(None, sizes))

    @property
    def is_llama(self) -> bool:
        return self.knowledge.found.kind == "llama.cpp"

    @property
    def can_count(self) -> bool:
        return self.knowledge.found.counts or self._backend.tokenizer is not None

    async def rediscover(self) -> None:
        """A server that restarted may have another window, or another model under the same name."""
        found = await discover(self._backend.transport, self.name, self._headers, self.knowledge.found)
        if found != self.knowledge.found:
            self.knowledge = Knowledge(found)
        _remember(self._backend.known, self.name, self.knowledge)

    def extras(self, request: Request) -> Json:
        """Fields to add to a request. Progress reports also let llama.cpp notice a hang-up ten times sooner."""
        return {"return_progress": True} if self.is_llama and request.stream else {}

    def generate(self, path: str, body: bytes, conversation: str) -> AbstractAsyncContextManager[Reply]:
        headers = _with_affinity(self._headers, conversation)
        return self._backend.transport.open(Call("POST", path, headers, body))

    async def count(self, fields: ChatFields, remember_as: str = "") -> int | None:
        """Tokens in a prompt, template included and images left out. None when nothing can count it."""
        tokens = None
        with suppress(ServerError, LookupError, TypeError):  # the request itself will bring out any real fault
            tokens = await self._count_on_server(fields)
        if not tokens and (tokenizer := self._backend.tokenizer):
            tokens = await asyncio.to_thread(_count_locally, tokenizer, fields)
        if tokens and remember_as:
            _remember(self.knowledge.counts, remember_as, tokens)
        return tokens or None

    async def warm(self, one: ChatFields, other: ChatFields, read: Prefill) -> None:
        """Have llama.cpp prefill what two prompts have in common, generating nothing. `read` is filled in."""
        text, other_text = [await self._render(fields, optional=True) for fields in (one, other)]
        tokens = await self._tokenize(text[: shared_length(text, other_text)], optional=True)
        if len(tokens) > _WARM_MARGIN:
            await self._prefill(tokens[:-_WARM_MARGIN], read)

    async def nudge(self) -> None:
        """Have llama.cpp read a prompt that is like no other."""
        await self._prefill([], Prefill())

    async def _prefill(self, tokens: list[int], read: Prefill) -> None:
        # The same prompt twice aborts llama.cpp on hybrid models, so it ends in tokens that no other will have.
        prompt = [*tokens, *random.sample(_ORDINARY_TOKENS, 3)]
        # Streaming progress is what lets the server notice at once that we have hung up.
        body = {"model": self.name, "prompt": prompt, "n_predict": 0, "stream": True, "return_progress": True}
        async with self._backend.transport.open(self._post("/completion", codec.dumps(body), optional=True)) as reply:
            await read.follow(reply)

    async def _count_on_server(self, fields: ChatFields) -> int | None:
        if self.is_llama:
            return len(await self._tokenize(await self._render(fields)))
        if self.knowledge.found.counts:
            return int(
                (await self._backend.transport.json(self._post("/tokenize", codec.join_object(fields))))["count"]
            )
        return None

    async def _render(self, fields: ChatFields, optional: bool = False) -> str:
        call = self._post("/apply-template", codec.join_object(fields), optional)
        return str((await self._backend.transport.json(call))["prompt"])

    async def _tokenize(self, text: str, optional: bool = False) -> list[int]:
        body = codec.dumps({"model": self.name, "content": text, "add_special": True})
        return list((await self._backend.transport.json(self._post("/tokenize", body, optional)))["tokens"])

    def _post(self, path: str, body: bytes, optional: bool = False) -> Call:
        return Call("POST", self.knowledge.found.prefix + path, self._headers, codec.scrub(body), optional)


def _with_affinity(headers: Mapping[str, str], conversation: str) -> dict[str, str]:
    """Let a router in front of several servers send a conversation where its cache is. The harness's own key wins."""
    key = next((headers[name] for name in _AFFINITY if name in headers), conversation)
    return {"x-session-id": key, "x-smg-routing-key": key, **headers}


def _count_locally(tokenizer: Tokenizer, fields: ChatFields) -> int:
    """The template is unknown, so its share is a typical one until the server's usage corrects it."""
    tokens = tokenizer(fields.get("tools", b"").decode(errors="replace"))
    for message in map(read_message, codec.split_array(fields["messages"])):
        tokens += tokenizer(codec.printable(message.text + message.reasoning)) + MESSAGE_OVERHEAD
        tokens += sum(tokenizer(codec.printable(call.arguments)) + CALL_OVERHEAD for call in message.calls)
    return tokens


def _remember(cache: dict[str, V], key: str, value: V) -> None:
    cache[key] = value
    if len(cache) > _REMEMBERED:
        del cache[next(iter(cache))]
