"""Checking a server before a conversation depends on it. Only a probe makes it evaluate anything."""

from collections.abc import AsyncIterator

from chapters import codec
from chapters.backends.client import Client
from chapters.backends.model import Backend, Model
from chapters.backends.servers import model_at_hand
from chapters.backends.servers.base import Api
from chapters.conversation.message import Message, PromptHeader
from chapters.dialects.base import Prompt
from chapters.dialects.chat import prompt_fields
from chapters.errors import ChaptersError, ServerError
from chapters.headers import JSON_TYPE, Headers, bearer
from chapters.settings import Settings
from chapters.usage.doctor.check import Check
from chapters.usage.doctor.probe import probe_cache
from chapters.usage.doctor.template import check_template

_SMALL_WINDOW = 16_384  # the system prompt and tools of most harnesses take half of this or more


async def examine(settings: Settings, name: str, api_key: str, probe: bool) -> list[Check]:
    client, checks = Client(settings.server_root), []
    try:
        async for check in _checks(Backend(client, settings.window), name, [JSON_TYPE, *bearer(api_key)], probe):
            checks.append(check)
    except ChaptersError as error:
        remedies = dict.fromkeys((401, 403), "give its key with --api-key") | {502: "start it, or give --upstream"}
        checks.append(Check("server", "fail", str(error), remedies.get(error.status, "")))
    finally:
        await client.close()
    return checks


async def _checks(backend: Backend, name: str, headers: Headers, probe: bool) -> AsyncIterator[Check]:
    client = backend.client
    chosen = name or await model_at_hand(Api(client, "", headers), may_load=probe)
    if not chosen:
        raise ChaptersError("The server shows no model as loaded, and asking about one may load it. Give --model.")
    model = await backend.model(chosen, headers)
    yield Check("server", "ok", f"{model.server.name} at {client.root}, model {model.name}")
    yield _window(model)
    yield await _counting(model)
    if model.server.can_render:
        yield _slots(await _props(client, headers, "total_slots"))
        for check in await check_template(model):
            yield check
    if probe:
        async for check in probe_cache(model):
            yield check
    else:
        yield Check("cache", "skip", "not tested, since that may evict a live conversation", "add --probe to test it")


async def _props(client: Client, headers: Headers, name: str) -> object:
    try:
        props = await client.json("GET", "/props", headers)
    except ServerError:
        return None
    return props.get(name) if isinstance(props, dict) else None


def _window(model: Model) -> Check:
    try:
        window = model.window
    except ChaptersError:
        finding = ": ".join(filter(None, ["the server does not report one", model.server.problem]))
        return Check("window", "fail", finding, "give `chapters serve` --window N")
    if window < _SMALL_WINDOW:
        remedy = model.server.remedies.get("window", "start the server with a larger context")
        return Check("window", "warn", f"{window:,} tokens, which leaves most harnesses little room", remedy)
    return Check("window", "ok", f"{window:,} tokens")


async def _counting(model: Model) -> Check:
    fields = prompt_fields(Prompt(PromptHeader(), [Message("user", "Count this.")])) | {
        "model": codec.dumps(model.name)
    }
    if await model.count(fields):
        return Check("counting", "ok", "the server counts tokens exactly")
    remedy = "give `chapters serve` --tokenizer NAME"
    return Check("counting", "warn", "the server cannot count, so sizes are estimates with a margin", remedy)


def _slots(slots: object) -> Check:
    if not isinstance(slots, int):
        return Check("slots", "skip", "the server does not say how many it has")
    if slots == 1:
        return Check("slots", "ok", "one, with the whole window")
    finding = f"{slots}; unless -np was given without -kvu they share one window, and requests at once can overflow it"
    return Check("slots", "warn", finding, "start llama-server with -np N, and -c of N times the window")
