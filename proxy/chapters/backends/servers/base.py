"""What every kind of model server has in common, and the defaults for one that is unknown."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from chapters import codec
from chapters.backends.client import Client
from chapters.backends.servers.prefill import Prefill
from chapters.codec import Json
from chapters.errors import ServerError
from chapters.headers import Headers

# A prompt as the encoded top-level fields of a Chat Completions request.
ChatFields = Mapping[str, bytes]


@dataclass(frozen=True)
class Api:
    """A server's own routes, as one request may call them: for its `model`, with its `headers`, under `prefix`."""

    client: Client
    model: str
    headers: Headers
    prefix: str = ""

    async def get(self, path: str) -> Any:
        return await self.client.json("GET", self.prefix + path, self.headers)

    async def post(self, path: str, body: bytes, optional: bool = False) -> Any:
        return await self.client.json("POST", self.prefix + path, self.headers, codec.scrub(body), optional)

    async def probe(self, path: str, body: Json | None = None) -> Any:
        """The answer, or else the ServerError that refuses it. Most routes are missing from most servers."""
        try:
            return await (self.get(path) if body is None else self.post(path, codec.dumps(body)))
        except ServerError as error:
            if error.status in (401, 403, 502, 503):  # a wrong key, or a server that is down or loading
                raise
            return error


@dataclass(frozen=True)
class Server:
    """A server as it was found for one model. Each kind that the proxy knows is a subclass.

    `prefix` goes before the server's own routes. `problem` says why a server that reports windows gave none.
    """

    window: int | None = None
    prefix: str = ""
    problem: str = ""

    name: ClassVar[str] = "other"
    can_count: ClassVar[bool] = False
    can_render: ClassVar[bool] = False
    can_warm: ClassVar[bool] = False
    # It takes any output limit and stops at the window's edge. Others refuse a prompt plus limit that is too large.
    stops_at_window: ClassVar[bool] = False
    # It may load the model again with another window, so it is asked every time.
    reloads: ClassVar[bool] = False
    # It drops the oldest messages of a prompt that is too long, without an error.
    cuts_prompts: ClassVar[bool] = False
    # It may say that no tokens were cached when it has not measured.
    says_zero_unmeasured: ClassVar[bool] = False
    # The most tokens that a block of its cache may hold, if it keeps only whole blocks.
    largest_block: ClassVar[int] = 0
    # By dialect, a field in which it must always be given an output limit.
    limit_fields: ClassVar[Mapping[str, str]] = {}
    # Routes that take a conversation in an API of its own.
    own_chat_routes: ClassVar[tuple[str, ...]] = ()
    # What to do about a small "window", a "cache" that is off, no "report" of it, or a cause of misses.
    remedies: ClassVar[Mapping[str, str]] = {}
    # Added to a streamed request, to its headers, and to a request for a short answer with no thinking.
    stream_fields: ClassVar[Json] = {}
    stream_headers: ClassVar[Headers] = ()
    no_thinking_fields: ClassVar[Json] = {}

    @classmethod
    async def detect(cls, api: Api, models: Mapping[str, Json]) -> "Server | None":
        """This kind of server, if that is what answers. `models` is what /v1/models lists, by id."""
        return cls()

    @classmethod
    async def loaded(cls, api: Api) -> list[str] | None:
        """The models known to be in memory, if this kind answers and loads whichever it is asked about. Else None."""
        return None

    def as_function(self, tool: Json) -> list[Json]:
        """The function tools that the model is shown for a `custom` or `namespace` tool of the Responses API."""
        return []

    async def would_cut(self, api: Api, fields: ChatFields, spare: int) -> bool:
        """Whether a server that `cuts_prompts` says that it would cut this one, were it `spare` tokens longer."""
        return False

    async def count(self, api: Api, fields: ChatFields) -> int | None:
        """The tokens in a prompt, with its template. None unless the server `can_count`."""
        return None

    async def render(self, api: Api, fields: ChatFields, optional: bool = False) -> str:
        """The text that the chat template makes of a prompt, on a server that `can_render`."""
        raise ServerError(f"This server ({self.name}) does not show its prompts.", 501)

    async def warm(self, api: Api, prompts: tuple[ChatFields, ChatFields] | None, read: Prefill) -> None:
        """Prefill what two prompts have in common, on a server that `can_warm`. With none, a prompt like no other."""
        raise ServerError(f"This server ({self.name}) cannot read ahead.", 501)


def card_of(model: str, models: Mapping[str, Json]) -> Json:
    """A model's entry in /v1/models. A lone model answers to any name, and a LoRA adapter has its base's window."""
    card = models.get(model) or (next(iter(models.values())) if len(models) == 1 else {})
    return models.get(str(card.get("parent")), card)


def refusal_in(answer: Any) -> str:
    """The reason, if `Api.probe` was refused."""
    return str(answer)[:300] if isinstance(answer, ServerError) else ""


def dig(value: Any, *names: str) -> Any:
    """The value at a path in decoded JSON, or None."""
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def objects_at(value: Any, name: str) -> list[Json]:
    items = dig(value, name)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def size_at(value: Any, *names: str) -> int | None:
    size = dig(value, *names)
    return size if isinstance(size, int) and size > 0 else None
