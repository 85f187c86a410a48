"""Ollama, which knows a model's window only while the model is loaded, and cuts a prompt that is too long for it."""

import re
from collections.abc import Mapping
from typing import ClassVar

from chapters import codec
from chapters.backends.servers.base import Api, ChatFields, Server, dig, objects_at, refusal_in, size_at
from chapters.codec import Json

_RENDERS_SINCE = 0, 12  # an older Ollama would answer the prompt that it was only meant to render
_CANARY = "chapters-canary"
_ANY_REQUEST = codec.dumps({"role": "user", "content": "x"})


class Ollama(Server):
    name = "ollama"
    reloads = cuts_prompts = says_zero_unmeasured = True
    # It ignores `max_completion_tokens`, and with no limit it drops the start of the prompt to go on writing.
    limit_fields: ClassVar[Mapping[str, str]] = {"chat": "max_tokens", "responses": "max_output_tokens"}
    own_chat_routes = ("/api/chat",)
    remedies: ClassVar[Mapping[str, str]] = {
        "window": "start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or set num_ctx in a Modelfile",
        "report": "none is needed: Ollama has a cache, but does not report on it",
        "evicted": "start Ollama with OLLAMA_NUM_PARALLEL=2",
    }

    @classmethod
    async def detect(cls, api: Api, models: Mapping[str, Json]) -> Server | None:
        if await cls.loaded(api) is None:
            return None
        # With no prompt this only loads the model, as the request would: not with a window that another client chose.
        refusal = refusal_in(await api.probe("/api/generate", {"model": api.model, "stream": False}))
        runner = None if refusal else await _runner_of(api)
        return cls(size_at(runner, "context_length"), api.prefix, refusal)

    @classmethod
    async def loaded(cls, api: Api) -> list[str] | None:
        running = await api.probe("/api/ps")
        is_ollama = isinstance(dig(running, "models"), list)
        return [str(each.get("name")) for each in objects_at(running, "models")] if is_ollama else None

    def as_function(self, tool: Json) -> list[Json]:
        return [tool | {"type": "function"}]

    async def would_cut(self, api: Api, fields: ChatFields, spare: int) -> bool:
        """Ollama drops the oldest messages first. So put one of `spare` tokens in front, and see if it is rendered."""
        version = str(dig(await api.probe("/api/version"), "version"))
        if tuple(map(int, re.findall(r"\d+", version))) < _RENDERS_SINCE:
            return False
        if await _renders_canary(api, fields, spare):
            return False
        # A template that never shows earlier messages says nothing about the window.
        return await _renders_canary(api, {"model": fields["model"], "messages": b"[%b]" % _ANY_REQUEST}, 0)


async def _renders_canary(api: Api, fields: ChatFields, tokens: int) -> bool:
    messages = codec.split_array(fields["messages"])
    first = next((at for at, each in enumerate(messages) if codec.loads(each).get("role") != "system"), 0)
    canary = {"role": "user", "content": _CANARY + " a" * tokens}, {"role": "assistant", "content": "x"}
    messages[first:first] = map(codec.dumps, canary)
    body = {**fields, "messages": codec.join_array(messages), "_debug_render_only": b"true", "max_tokens": b"1"}
    answer = await api.post("/v1/chat/completions", codec.join_object(body), optional=True)
    return str(canary[0]["content"]) in answer["_debug_info"]["rendered_template"]


async def _runner_of(api: Api) -> Json | None:
    """The model's entry in /api/ps. Models that share weights share an entry, under the name that loaded it."""
    running = objects_at(await api.probe("/api/ps"), "models")
    names = api.model.lower(), f"{api.model.lower()}:latest"
    for runner in running:
        if str(runner.get("name")).lower() in names:
            return runner
    weights = await _weights_of(api, api.model)
    for runner in running:
        if weights and weights == await _weights_of(api, str(runner.get("name"))):
            return runner
    return None


async def _weights_of(api: Api, model: str) -> list[str]:
    modelfile = dig(await api.probe("/api/show", {"model": model}), "modelfile")
    return re.findall(r"^FROM (.+)", str(modelfile), re.MULTILINE)[:1]
