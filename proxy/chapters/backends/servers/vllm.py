"""vLLM, and SGLang, which reports its window and counts in the same way."""

from collections.abc import Mapping
from typing import ClassVar

from chapters import codec
from chapters.backends.servers.base import Api, ChatFields, Server, card_of, objects_at, size_at
from chapters.codec import Json

# As long as the schema that vLLM gives to a custom tool, which takes bare text.
_BARE_TEXT = {
    "type": "object",
    "properties": {"input": {"type": "string", "description": "The bare text that this tool takes."}},
    "required": ["input"],
    "additionalProperties": False,
}


class _Tokenizing(Server):
    can_count = True
    largest_block = 2176  # 16 tokens is usual, and 128 on a CPU; a hybrid model's are as large as its recurrent state
    no_thinking_fields: ClassVar[Json] = {"chat_template_kwargs": {"enable_thinking": False}}

    @classmethod
    async def detect(cls, api: Api, models: Mapping[str, Json]) -> Server | None:
        window = size_at(card_of(api.model, models), "max_model_len")
        return cls(window, api.prefix) if window else None

    async def count(self, api: Api, fields: ChatFields) -> int:
        return int((await api.post("/tokenize", codec.join_object(fields)))["count"])


class Vllm(_Tokenizing):
    name = "vllm"
    remedies: ClassVar[Mapping[str, str]] = {
        "window": "raise vLLM's --max-model-len",
        "report": "start vLLM with --enable-prompt-tokens-details",
        "cache": "start vLLM with --enable-prefix-caching",
        "evicted": "give vLLM more room for its cache, with --gpu-memory-utilization",
    }

    def as_function(self, tool: Json) -> list[Json]:
        if tool["type"] == "custom":
            return [tool | {"type": "function", "parameters": _BARE_TEXT}]
        return [member | {"name": f"{tool['name']}__{member.get('name')}"} for member in objects_at(tool, "tools")]

    async def count(self, api: Api, fields: ChatFields) -> int:
        messages = map(_with_reasoning_renamed, codec.split_array(fields["messages"]))
        return await super().count(api, {**fields, "messages": codec.join_array(messages)})


class Sglang(_Tokenizing):
    name = "sglang"
    says_zero_unmeasured = True  # in Responses, without --enable-cache-report
    remedies: ClassVar[Mapping[str, str]] = {
        "window": "raise SGLang's --context-length",
        "report": "start SGLang with --enable-cache-report",
        "cache": "start SGLang without --disable-radix-cache",
        "evicted": "give SGLang more room for its cache, with --mem-fraction-static",
    }

    @classmethod
    async def detect(cls, api: Api, models: Mapping[str, Json]) -> Server | None:
        is_sglang = card_of(api.model, models).get("owned_by") == "sglang"
        return await super().detect(api, models) if is_sglang else None


def _with_reasoning_renamed(message: bytes) -> bytes:
    """vLLM takes `reasoning_content` for `reasoning` when it generates, but not when it counts."""
    if b'"reasoning_content"' not in message:
        return message
    fields = codec.split_object(message)
    if fields.get("reasoning", b"null") == b"null":
        fields["reasoning"] = fields.get("reasoning_content", b"null")
    return codec.join_object(fields)
