"""One model on the server: its window, and a count of any prompt by the best means there is."""

import asyncio
from collections import defaultdict
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field, replace

from cachetools import FIFOCache

from chapters import codec
from chapters.backends.client import Client, Reply
from chapters.backends.servers import discover
from chapters.backends.servers.base import Api, ChatFields, Server
from chapters.backends.tokenizer import Tokenizer
from chapters.conversation.message import CALL_OVERHEAD, MESSAGE_OVERHEAD
from chapters.dialects.chat import read_message
from chapters.errors import ChaptersError, ServerError
from chapters.headers import JSON_TYPE, Headers, with_header
from chapters.window.shortfall import Shortfall

_REMEMBERED = 256
# vLLM's router reads the first three, in this order. SGLang's reads the last.
_AFFINITY = (b"x-session-id", b"x-user-id", b"x-tenant-id", b"x-smg-routing-key")


@dataclass(eq=False)
class ModelState:
    """What is known of a model between requests. `learned` is a smaller window that only an error revealed."""

    server: Server
    learned: int | None = None
    most_pictures: int | None = None  # in one prompt, which also only an error reveals
    counts: FIFOCache[str, int] = field(default_factory=lambda: FIFOCache(_REMEMBERED))
    shortfalls: defaultdict[str, Shortfall] = field(default_factory=lambda: defaultdict(Shortfall))  # by dialect

    @property
    def window(self) -> int | None:
        return self.learned or self.server.window


class Backend:
    """The server behind the proxy. It is first asked about a model when a request names one, so it can start later.

    `window` is the user's cap on every model's window.
    """

    def __init__(self, client: Client, window: int | None = None, tokenizer: Tokenizer | None = None) -> None:
        self.client = client
        self.window = window
        self.tokenizer = tokenizer
        self.known: FIFOCache[str, ModelState] = FIFOCache(_REMEMBERED)

    async def model(self, name: str, headers: Headers) -> "Model":
        model = Model(self, name, headers)
        server = model.server
        if name not in self.known or server.reloads or server.problem or not (server.window or self.window):
            await model.rediscover()
        return model


class Model:
    """A model as one request sees it, since every call to the server carries that request's API key."""

    def __init__(self, backend: Backend, name: str, headers: Headers) -> None:
        self._backend = backend
        self._root = Api(backend.client, name, with_header(headers, JSON_TYPE))
        self.name = name
        self.state = backend.known.get(name) or ModelState(Server())

    @property
    def server(self) -> Server:
        return self.state.server

    @property
    def api(self) -> Api:
        return replace(self._root, prefix=self.server.prefix)

    @property
    def window(self) -> int:
        sizes = self.state.window, self._backend.window
        if not any(sizes):
            problem = f" ({self.server.problem})" if self.server.problem else ""
            raise ChaptersError(
                f"The model server does not report a context window for {self.name!r}{problem}, and chapters never "
                "guesses one. Check the model's name, or start `chapters serve` with --window N.",
                code="window_unknown",
            )
        return min(filter(None, sizes))

    @property
    def can_count(self) -> bool:
        return self.server.can_count or self._backend.tokenizer is not None

    async def rediscover(self) -> None:
        """Ask the server again. One that restarted may have another window, or another model under the same name."""
        server = await discover(self._root, self.server)
        if server != self.server:
            self.state = ModelState(server)
        self._backend.known[self.name] = self.state

    def forget(self) -> None:
        """Have the next request ask the server afresh."""
        self._backend.known.pop(self.name, None)

    def learn_window(self, window: int | None) -> None:
        """Take the word of an error that names a smaller window."""
        if window and window < self.window:
            self.state.learned = window

    def generate(self, path: str, body: bytes, conversation: str, stream: bool) -> AbstractAsyncContextManager[Reply]:
        headers = [*_with_affinity(self._root.headers, conversation), *(self.server.stream_headers if stream else ())]
        return self._backend.client.open("POST", path, headers, body)

    async def count(self, fields: ChatFields) -> int | None:
        """Tokens in a prompt, template included and images left out. None when nothing can count it."""
        tokens = None
        with suppress(ServerError, LookupError, TypeError):  # the request itself will bring out any real fault
            tokens = await self.server.count(self.api, fields)
        if not tokens and self._backend.tokenizer:
            tokens = await asyncio.to_thread(_count_locally, self._backend.tokenizer, fields)
        return tokens or None

    async def would_cut(self, fields: ChatFields, spare: int) -> bool:
        """Whether the server says that it would cut a prompt that was `spare` tokens longer than this one."""
        with suppress(ServerError, LookupError, TypeError):
            return await self.server.would_cut(self.api, fields, spare)
        return False


def _with_affinity(headers: Headers, conversation: str) -> Headers:
    """Let a router in front of several servers send a conversation where its cache is. The harness's own key wins."""
    given = dict(headers)
    key = next((given[name] for name in _AFFINITY if name in given), conversation.encode())
    return [*headers, *((name, key) for name in (_AFFINITY[0], _AFFINITY[-1]) if name not in given)]


def _count_locally(tokenizer: Tokenizer, fields: ChatFields) -> int:
    """The template is unknown, so its share is a typical one until the server's usage corrects it."""
    tokens = tokenizer(fields.get("tools", b"").decode(errors="replace"))
    for message in map(read_message, codec.split_array(fields["messages"])):
        tokens += tokenizer(codec.printable(message.text + message.reasoning)) + MESSAGE_OVERHEAD
        tokens += sum(tokenizer(codec.printable(call.arguments)) + CALL_OVERHEAD for call in message.calls)
    return tokens
