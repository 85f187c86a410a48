"""Finding the server and the model. Only ports that a test itself holds are ever tried."""

import asyncio
import socket
from contextlib import ExitStack

import pytest
from aiohttp import web

from chapters.errors import ChaptersError
from chapters.launch import server
from tests.support.model import ModelServer


def answering(path, body):
    async def answer(_):
        return web.json_response(body)

    return web.get(path, answer)


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def serve(stack):
    def start(*names, routes=(), **options):
        listing = answering("/v1/models", {"data": [{"id": name} for name in names]})
        return stack.enter_context(ModelServer(flavour="plain", routes=[listing, *routes], **options))

    return start


@pytest.fixture
def closed(stack):
    """A port that refuses connections, and that nothing else can take."""
    held = stack.enter_context(socket.socket())
    held.bind(("127.0.0.1", 0))
    return f"http://127.0.0.1:{held.getsockname()[1]}"


def found(*candidates, model=""):
    return asyncio.run(server.find_server(candidates, model))


def model_at(url, chosen="", key="local"):
    return asyncio.run(server.find_model(url, key, chosen))


def test_the_one_server_is_found_among_other_programs(serve, closed, stack, monkeypatch):
    monkeypatch.setattr(server, "_PROBE_SECONDS", 1)
    silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    page = stack.enter_context(ModelServer(routes=[answering("/v1/models", "<html>")]))
    real = serve("qwen")
    assert found(closed, f"http://127.0.0.1:{silent.getsockname()[1]}", page.url, serve().url, real.url) == real.url
    assert [(visit.path, visit.headers.get("authorization")) for visit in real.visits] == [("/v1/models", None)]


def test_with_no_server_each_port_is_explained(serve, closed):
    keyed, loading, empty = serve("a", api_key="k"), serve("a", loading=True), serve()
    with pytest.raises(ChaptersError) as raised:
        found(closed, keyed.url, loading.url, empty.url)
    reasons = {closed: "does not answer", keyed.url: "wants a key", loading.url: "is not ready", empty.url: "lists no"}
    assert all(f"{url} {reason}" in str(raised.value) for url, reason in reasons.items())


def test_several_servers_are_told_apart_only_by_a_model(serve):
    first, second = serve("a", "both"), serve("b", "both")
    assert found(first.url, second.url, model="b") == second.url
    for model in ("", "both", "neither"):
        with pytest.raises(ChaptersError, match=f"(?s)Several.*{first.url} has 'a', 'both'.*{second.url} has 'b'"):
            found(first.url, second.url, model=model)


def test_the_model_is_the_only_one_or_the_only_loaded_one(serve):
    assert model_at(serve("a").url) == "a"
    assert model_at(serve("a", "b", routes=[answering("/api/ps", {"models": [{"name": "b"}]})]).url) == "b"
    assert model_at(serve("a", "b").url, "an alias") == "an alias"


def test_no_model_is_guessed(serve):
    with pytest.raises(ChaptersError, match=r"(?s)several models: 'm0', .*'m19' and 980 more.*--model NAME"):
        model_at(serve(*(f"m{number}" for number in range(1000))).url)
    with pytest.raises(ChaptersError, match="lists no models"):
        model_at(serve().url)
    with pytest.raises(ChaptersError, match="CHAPTERS_UPSTREAM_KEY"):
        model_at(serve("a", api_key="k").url, "a")
