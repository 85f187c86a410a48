"""Finding the model server and the model's name, without making the server load or evaluate anything."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from chapters.backends.client import Client
from chapters.backends.servers import listed_models, loaded_models
from chapters.backends.servers.base import Api
from chapters.errors import ChaptersError, ServerError
from chapters.headers import bearer

# Where llama.cpp, vLLM, Ollama, LM Studio and SGLang listen unless they are told otherwise.
USUAL = tuple(f"http://127.0.0.1:{port}" for port in (8080, 8000, 11434, 1234, 30000))

_PROBE_SECONDS = 3  # whatever has the port may not speak HTTP
_ANSWER_SECONDS = 30  # for a server that is known to be one
_MOST_NAMED = 20


async def find_server(candidates: Sequence[str], model: str = "") -> str:
    """The one candidate that lists models or, among several, the one that lists `model`. No key is sent to any."""
    answers = dict(zip(candidates, await asyncio.gather(*map(_models_at, candidates)), strict=True))
    found = {url: answer for url, answer in answers.items() if isinstance(answer, list)}
    fitting = [url for url, models in found.items() if model in models] or list(found)
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        lines = (f"  {url} has {_named(found[url])}" for url in fitting)
        advice = "Choose one with --upstream URL or --model NAME, before the harness's name."
        raise ChaptersError("\n".join(["Several model servers are running:", *lines, advice]))
    lines = (f"  {url} {answer}" for url, answer in answers.items())
    advice = "Start one, or give its address with --upstream URL, before the harness's name."
    raise ChaptersError("\n".join(["No model server was found:", *lines, advice]))


async def find_model(proxy: str, key: str, chosen: str = "") -> str:
    """Check that the server behind a proxy answers. Return `chosen`, or else its only model, or its only loaded one."""
    try:
        async with _api(proxy, key, _ANSWER_SECONDS) as api:
            models = await listed_models(api)
            if chosen:
                return chosen
            fitting = (len(models) > 1 and await loaded_models(api, models)) or list(models)
    except TimeoutError:
        raise ChaptersError(f"The model server did not list its models within {_ANSWER_SECONDS} seconds.") from None
    except ServerError as error:
        if error.status in (401, 403):
            raise ChaptersError(
                f"The API key was refused: {error}\nSet CHAPTERS_UPSTREAM_KEY to the model server's key, "
                "or CHAPTERS_KEY to that of a proxy which is running already."
            ) from error
        raise
    if len(fitting) == 1:
        return fitting[0]
    problem = f"has several models: {_named(fitting)}" if fitting else "lists no models"
    raise ChaptersError(f"The model server {problem}.\nName one with --model NAME, before the harness's name.")


async def _models_at(url: str) -> list[str] | str:
    """The models at an address, or the reason why there are none."""
    try:
        async with _api(url, "", _PROBE_SECONDS) as api:
            return list(await listed_models(api)) or "lists no models"
    except TimeoutError:
        return "does not answer"
    except ServerError as error:
        if error.status in (401, 403):
            return "wants a key; if it is your server, set CHAPTERS_UPSTREAM_KEY too"
        return "is not ready, and may be loading its model" if error.status == 503 else "does not answer"


@asynccontextmanager
async def _api(url: str, key: str, seconds: float) -> AsyncIterator[Api]:
    client = Client(url)
    try:
        async with asyncio.timeout(seconds):
            yield Api(client, "", bearer(key))
    finally:
        await client.close()


def _named(models: Sequence[str]) -> str:
    more = f" and {len(models) - _MOST_NAMED:,} more" if len(models) > _MOST_NAMED else ""
    return ", ".join(map(repr, models[:_MOST_NAMED])) + more
