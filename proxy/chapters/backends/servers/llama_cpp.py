"""llama.cpp's llama-server, alone or as a router."""

import random
from collections.abc import Mapping
from typing import ClassVar
from urllib.parse import urlencode

from chapters import codec
from chapters.backends.servers.base import Api, ChatFields, Server, card_of, dig, refusal_in, size_at
from chapters.backends.servers.prefill import Prefill
from chapters.codec import Json
from chapters.prefix import shared_length

_WARM_MARGIN = 8  # tokens at the end of a prefix, which may merge with the text that follows
_ORDINARY_TOKENS = range(1000, 5000)


class LlamaCpp(Server):
    name = "llama.cpp"
    can_count = can_render = can_warm = stops_at_window = True
    # With progress reports, the server notices a hang-up during prefill ten times sooner.
    stream_fields: ClassVar[Json] = {"return_progress": True}
    # It drops the socket after a stream whatever it promised, and a request sent on that socket would be lost.
    stream_headers = ((b"connection", b"close"),)
    no_thinking_fields: ClassVar[Json] = {"chat_template_kwargs": {"enable_thinking": False}}
    remedies: ClassVar[Mapping[str, str]] = {
        "window": "raise llama-server's -c, which -np divides among the slots",
        "cache": "drop llama-server's --no-cache-prompt",
        "evicted": "start llama-server with -sps 0.5, or with -np 1 -sps 0, and leave --cache-ram on",
        "rewind": "for a sliding-window model use --swa-full; a hybrid model rewinds only to its checkpoints",
    }

    @classmethod
    async def from_props(cls, api: Api) -> Server | None:
        """The server, if it answers /props. That is asked first, since a router lists no window for its models."""
        props = await api.probe("/props")
        is_router = dig(props, "role") == "router"
        if is_router:
            props = await api.probe(f"/props?{urlencode({'model': codec.printable(api.model)})}")
        window = size_at(props, "default_generation_settings", "n_ctx")
        return cls(window, api.prefix, refusal_in(props)) if window or is_router else None

    @classmethod
    async def detect(cls, api: Api, models: Mapping[str, Json]) -> Server | None:
        window = size_at(card_of(api.model, models), "meta", "n_ctx")
        return cls(window, api.prefix) if window else None

    @classmethod
    async def loaded(cls, api: Api) -> list[str] | None:
        return [] if dig(await api.probe("/props"), "role") == "router" else None

    async def count(self, api: Api, fields: ChatFields) -> int:
        return len(await _tokenize(api, await self.render(api, fields)))

    async def render(self, api: Api, fields: ChatFields, optional: bool = False) -> str:
        return str((await api.post("/apply-template", codec.join_object(fields), optional))["prompt"])

    async def warm(self, api: Api, prompts: tuple[ChatFields, ChatFields] | None, read: Prefill) -> None:
        if prompts is None:
            await self._prefill(api, [], read)
            return
        one, other = [await self.render(api, fields, optional=True) for fields in prompts]
        tokens = await _tokenize(api, one[: shared_length(one, other)], optional=True)
        if len(tokens) > _WARM_MARGIN:
            await self._prefill(api, tokens[:-_WARM_MARGIN], read)

    async def _prefill(self, api: Api, tokens: list[int], read: Prefill) -> None:
        # The same prompt twice aborts llama.cpp on hybrid models, so it ends in tokens that no other will have.
        prompt = [*tokens, *random.sample(_ORDINARY_TOKENS, 3)]
        body = codec.dumps({"model": api.model, "prompt": prompt, "n_predict": 0, "stream": True, **self.stream_fields})
        headers = [*api.headers, *self.stream_headers]
        async with api.client.open("POST", f"{api.prefix}/completion", headers, codec.scrub(body), True) as reply:
            await read.follow(reply)


async def _tokenize(api: Api, text: str, optional: bool = False) -> list[int]:
    body = codec.dumps({"model": api.model, "content": text, "add_special": True})
    return list((await api.post("/tokenize", body, optional))["tokens"])
