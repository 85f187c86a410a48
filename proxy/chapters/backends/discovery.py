"""Asking a server what it is and how large a model's window is.

A window is never guessed: a model's trained length says nothing about how it was loaded. Where a server knows the
window only of a loaded model, asking may load the one that the request names, and never any other.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import quote, urlencode

from chapters import codec
from chapters.backends.transport import Call, Transport
from chapters.errors import ServerError

Kind = Literal["llama.cpp", "vllm", "sglang", "ollama", "lmstudio", "other"]


@dataclass(frozen=True)
class Found:
    """`prefix` goes before the server's own routes. `problem` says why a server that reports windows gave none."""

    kind: Kind = "other"
    window: int | None = None
    prefix: str = ""
    problem: str = ""

    @property
    def counts(self) -> bool:
        return self.kind in ("llama.cpp", "vllm", "sglang")

    @property
    def lasts(self) -> bool:
        """Ollama and LM Studio may reload a model with a smaller window, and then cut a prompt without a word."""
        return self.kind not in ("ollama", "lmstudio") and not self.problem


@dataclass(frozen=True)
class _Server:
    transport: Transport
    headers: Mapping[str, str]
    prefix: str = ""

    async def ask(self, path: str, body: object = None) -> Any:
        """The answer, or the server's refusal. Most routes are missing from most servers."""
        method, data = ("GET", b"") if body is None else ("POST", codec.dumps(body))
        try:
            return await self.transport.json(Call(method, self.prefix + path, self.headers, data))
        except ServerError as error:
            if error.status in (401, 403, 502, 503):  # a wrong key, or a server that is down or loading
                raise
            return error


async def discover(transport: Transport, model: str, headers: Mapping[str, str], before: Found) -> Found:
    """`before` is what was found the last time."""
    found = None
    if before.kind in ("ollama", "lmstudio"):  # asked on every request, so they are spared the other servers' routes
        server = _Server(transport, headers, before.prefix)
        found = await (_ollama if before.kind == "ollama" else _lm_studio)(server, model)
    return found or await _any_server(_Server(transport, headers), model)


async def _any_server(server: _Server, model: str) -> Found:
    props = await server.ask("/props")
    if is_router := _dig(props, "role") == "router":
        props = await server.ask(f"/props?{urlencode({'model': codec.printable(model)})}")
    if (window := _size(props, "default_generation_settings", "n_ctx")) or is_router:
        return Found("llama.cpp", window, server.prefix, _refusal(props))

    listed = {str(each.get("id")): each for each in _objects(await server.ask("/v1/models"), "data")}
    if not server.prefix and any(each.get("owned_by") == "llama-swap" for each in listed.values()):
        return await _llama_swap(server, model, listed)
    entry = listed.get(model) or (next(iter(listed.values())) if len(listed) == 1 else {})
    entry = listed.get(str(entry.get("parent")), entry)  # a LoRA adapter has its base model's window
    if window := _size(entry, "max_model_len"):
        return Found("sglang" if entry.get("owned_by") == "sglang" else "vllm", window, server.prefix)
    if window := _size(entry, "meta", "n_ctx"):
        return Found("llama.cpp", window, server.prefix)
    return await _ollama(server, model) or await _lm_studio(server, model) or Found()


async def _llama_swap(server: _Server, model: str, listed: Mapping[str, Any]) -> Found:
    """It routes few of a server's own routes by model, but all that are under /upstream/MODEL."""
    # It splits that path at slashes, so asking for an unknown `a/b` would load `a`.
    if model in listed or (model.strip("./") and not any(model.startswith(f"{name}/") for name in listed)):
        found = await _any_server(replace(server, prefix=f"/upstream/{quote(codec.encode(model), safe='')}"), model)
        if found.window:
            return found
    return Found(window=_size(listed.get(model), "context_length"))


async def _ollama(server: _Server, model: str) -> Found | None:
    if not isinstance(_dig(await server.ask("/api/ps"), "models"), list):
        return None
    # With no prompt this only loads the model, as the request would: not with a window that another client chose.
    loading = await server.ask("/api/generate", {"model": model, "stream": False})
    names = model.lower(), f"{model.lower()}:latest"
    loaded = (
        each for each in _objects(await server.ask("/api/ps"), "models") if str(each.get("name")).lower() in names
    )
    return Found("ollama", _size(next(loaded, None), "context_length"), server.prefix, _refusal(loading))


async def _lm_studio(server: _Server, model: str) -> Found | None:
    models = _objects(await server.ask("/api/v1/models"), "models")
    if not any("loaded_instances" in each for each in models):
        return None
    loaded = [(each.get("key"), instance) for each in models for instance in _objects(each, "loaded_instances")]
    named = [each for _, each in loaded if each.get("id") == model] or [each for key, each in loaded if key == model]
    window = min(filter(None, (_size(instance, "config", "context_length") for instance in named)), default=None)
    return Found("lmstudio", window, server.prefix, "" if window else "load the model in LM Studio first")


def _refusal(answer: Any) -> str:
    return str(answer)[:300] if isinstance(answer, ServerError) else ""


def _dig(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _objects(value: Any, name: str) -> list[codec.Json]:
    items = _dig(value, name)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _size(value: Any, *names: str) -> int | None:
    size = _dig(value, *names)
    return size if isinstance(size, int) and size > 0 else None
