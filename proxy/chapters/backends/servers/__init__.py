"""The kinds of model server, and finding out which one answers.

A window is never guessed: a model's trained length says nothing about how it was loaded. Where a server knows the
window only of a loaded model, asking may load the one that the request names, and never any other.
"""

from collections.abc import Mapping
from dataclasses import replace
from urllib.parse import quote

from chapters import codec
from chapters.backends.servers.base import Api, Server, objects_at, size_at
from chapters.backends.servers.llama_cpp import LlamaCpp
from chapters.backends.servers.lm_studio import LmStudio
from chapters.backends.servers.ollama import Ollama
from chapters.backends.servers.vllm import Sglang, Vllm
from chapters.codec import Json

# In the order in which they are tried. Those that need a call of their own come last.
KINDS: tuple[type[Server], ...] = (Sglang, Vllm, LlamaCpp, Ollama, LmStudio)
OWN_CHAT_ROUTES = tuple(route for kind in KINDS for route in kind.own_chat_routes)


async def discover(api: Api, before: Server | None = None) -> Server:
    """The server behind `api`. `before` is what was found the last time."""
    if before and before.reloads:  # asked on every request, so it is spared the other servers' routes
        same = await before.detect(replace(api, prefix=before.prefix), {})
        if same:
            return same
    server = await LlamaCpp.from_props(api)
    if server:
        return server
    models = await listed_models(api)
    if not api.prefix and _is_llama_swap(models):
        return await _behind_llama_swap(api, models)
    for kind in KINDS:
        server = await kind.detect(api, models)
        if server:
            return server
    return Server()


async def model_at_hand(api: Api, may_load: bool) -> str | None:
    """A model to ask about when none is named. One that is not in memory must be the only one, and needs `may_load`."""
    models = await listed_models(api)
    loaded = await loaded_models(api, models)
    is_any_right = loaded is None or (may_load and len(models) == 1)
    return next(iter(loaded or (models if is_any_right else ())), None)


async def loaded_models(api: Api, models: Mapping[str, Json]) -> list[str] | None:
    """The models known to be in memory, if the server loads whichever it is asked about. Else None."""
    loaded: list[str] | None = [] if _is_llama_swap(models) else None
    for kind in KINDS:
        if loaded is None:
            loaded = await kind.loaded(api)
    return loaded


async def listed_models(api: Api) -> dict[str, Json]:
    """What /v1/models lists, by id."""
    return {str(card.get("id")): card for card in objects_at(await api.probe("/v1/models"), "data")}


def _is_llama_swap(models: Mapping[str, Json]) -> bool:
    return any(card.get("owned_by") == "llama-swap" for card in models.values())


async def _behind_llama_swap(api: Api, models: Mapping[str, Json]) -> Server:
    """llama-swap routes few of a server's own routes by model, but all that are under /upstream/MODEL."""
    model = api.model
    # It splits that path at slashes, so asking for an unknown `a/b` would load `a`.
    is_safe = model in models or (model.strip("./") and not any(model.startswith(f"{name}/") for name in models))
    if is_safe:
        server = await discover(replace(api, prefix=f"/upstream/{quote(codec.encode(model), safe='')}"))
        if server.window:
            return server
    return Server(size_at(models.get(model), "context_length"))
