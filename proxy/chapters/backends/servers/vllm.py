"""vLLM, and SGLang, which reports its window and counts in the same way."""

from collections.abc import Mapping
from typing import ClassVar

from chapters import codec
from chapters.backends.servers.base import Api, ChatFields, Server, card_of, size_at
from chapters.codec import Json


class Vllm(Server):
    name = "vllm"
    can_count = True
    no_thinking_fields: ClassVar[Json] = {"chat_template_kwargs": {"enable_thinking": False}}

    @classmethod
    async def detect(cls, api: Api, models: Mapping[str, Json]) -> Server | None:
        window = size_at(card_of(api.model, models), "max_model_len")
        return cls(window, api.prefix) if window else None

    async def count(self, api: Api, fields: ChatFields) -> int:
        return int((await api.post("/tokenize", codec.join_object(fields)))["count"])


class Sglang(Vllm):
    name = "sglang"

    @classmethod
    async def detect(cls, api: Api, models: Mapping[str, Json]) -> Server | None:
        is_sglang = card_of(api.model, models).get("owned_by") == "sglang"
        return await super().detect(api, models) if is_sglang else None
