"""LM Studio, which can hold several instances of a model, each with its own window."""

from collections.abc import Mapping
from typing import ClassVar

from chapters.backends.servers.base import Api, Server, objects_at, size_at
from chapters.codec import Json


class LmStudio(Server):
    name = "lmstudio"
    reloads = cuts_prompts = True
    remedies: ClassVar[Mapping[str, str]] = {"window": "load the model in LM Studio with a larger context length"}

    @classmethod
    async def detect(cls, api: Api, models: Mapping[str, Json]) -> Server | None:
        listed = objects_at(await api.probe("/api/v1/models"), "models")
        if not any("loaded_instances" in model for model in listed):
            return None
        loaded = [
            (model.get("key"), instance) for model in listed for instance in objects_at(model, "loaded_instances")
        ]
        by_id = [instance for _, instance in loaded if instance.get("id") == api.model]
        by_key = [instance for key, instance in loaded if key == api.model]
        windows = (size_at(instance, "config", "context_length") for instance in by_id or by_key)
        window = min(filter(None, windows), default=None)
        return cls(window, api.prefix, "" if window else "load the model in LM Studio first")
