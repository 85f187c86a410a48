"""Asking a server what it is and how large each model's window is. A window is never guessed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import urlencode

from proxy.backends.transport import Call, Transport
from proxy.errors import ServerError

Kind = Literal["llama.cpp", "vllm", "other"]


@dataclass(frozen=True)
class Found:
    """`kind` says which counting and warming routes to use. SGLang counts as vLLM does."""

    kind: Kind = "other"
    window: int | None = None


async def discover(transport: Transport, model: str, headers: Mapping[str, str]) -> Found:
    async def get(path: str) -> Any:
        try:
            return await transport.json(Call("GET", path, headers))
        except ServerError as error:
            if error.status in (401, 403, 502, 503):  # a wrong key, or a server that is down or loading
                raise
            return None

    props = await get("/props")
    if _dig(props, "role") == "router":
        props = await get(f"/props?{urlencode({'model': model})}")
    if window := _size(props, "default_generation_settings", "n_ctx"):
        return Found("llama.cpp", window)

    listed = _dig(await get("/v1/models"), "data") or []
    entry = next((each for each in listed if _dig(each, "id") == model), listed[0] if len(listed) == 1 else None)
    if window := _size(entry, "max_model_len"):
        return Found("vllm", window)
    if window := _size(entry, "meta", "n_ctx"):
        return Found("llama.cpp", window)
    return Found()


def _dig(value: Any, *names: str) -> Any:
    for name in names:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _size(value: Any, *names: str) -> int | None:
    size = _dig(value, *names)
    return size if isinstance(size, int) and size > 0 else None
