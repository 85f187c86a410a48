"""Ollama, which knows a model's window only while the model is loaded."""

from collections.abc import Mapping

from chapters.backends.servers.base import Api, Server, dig, objects_at, refusal_in, size_at
from chapters.codec import Json


class Ollama(Server):
    name = "ollama"
    reloads = True

    @classmethod
    async def detect(cls, api: Api, models: Mapping[str, Json]) -> Server | None:
        if not isinstance(dig(await api.probe("/api/ps"), "models"), list):
            return None
        # With no prompt this only loads the model, as the request would: not with a window that another client chose.
        loading = await api.probe("/api/generate", {"model": api.model, "stream": False})
        names = api.model.lower(), f"{api.model.lower()}:latest"
        running = objects_at(await api.probe("/api/ps"), "models")
        loaded = next((each for each in running if str(each.get("name")).lower() in names), None)
        return cls(size_at(loaded, "context_length"), api.prefix, refusal_in(loading))
