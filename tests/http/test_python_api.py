"""`chapters.create_app`, under servers and inside apps that are not the proxy's own."""

import asyncio
import contextlib
import socket
import threading
import time

import httpx
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

import chapters
from chapters.search import index
from chapters.store import token
from chapters.store.database import Store
from tests.server.story import NEEDLE, long_history
from tests.support.chat import SYSTEM, Harness, user


@contextlib.contextmanager
def served(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, http="h11"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.mark.parametrize("prefix", ["", "/tools/llm"], ids=["alone", "mounted"])
def test_the_app_continues_recalls_and_indexes(model, store, prefix):
    app = chapters.create_app(chapters.Settings(upstream=model.url, store=store))
    with (
        served(Starlette(routes=[Mount(prefix, app)]) if prefix else app) as url,
        Harness(url + prefix, model) as harness,
    ):
        assert "## Conversation TOC" in harness.ask(long_history()).prompt_text
        assert NEEDLE in harness.recall(long_history(), query="ZEBRA_RETRY_LIMIT")
        assert harness.client.get("/v1/models").status_code == 200
        assert harness.client.get("/chapters").headers["location"] == f"{prefix}/chapters/"
        search, own = "/chapters/api/conversations", token.read(Store(store, readonly=True))
        assert harness.client.get(search).status_code == 401
        assert harness.client.get(search, headers={"x-api-key": own.secret}).json()["total"]
        ticket = own.link(url + prefix).partition("#ticket=")[2]
        assert harness.client.post("/chapters/sign-in", headers={"x-api-key": ticket}).status_code == 200
        deadline = time.monotonic() + 60
        while not index.frontier(Store(store, readonly=True)):
            assert time.monotonic() < deadline, "the background work did not run"
            time.sleep(0.05)
    assert not [visit for visit in model.visits if prefix and prefix in visit.path]


def asked_in_process(app, **scope):
    async def with_scope(given, receive, send):
        await app(given | scope, receive, send)

    async def ask():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(with_scope), base_url="http://localhost") as client:
            return await client.post("/v1/chat/completions", json={"model": "m", "messages": [SYSTEM, user("Hello.")]})

    return asyncio.run(ask())


def test_the_app_needs_no_socket_and_outlives_an_event_loop(model, store):
    app = chapters.create_app(chapters.Settings(upstream=model.url, store=str(store)))
    assert [asked_in_process(app).status_code for _ in range(2)] == [200, 200]


def test_without_a_key_a_server_that_listens_on_a_network_is_refused(model, store):
    app = chapters.create_app(chapters.Settings(upstream=model.url, store=str(store)))
    assert asked_in_process(app, server=("192.0.2.7", 8484)).status_code == 403
    assert not model.visits


def test_a_root_path_that_the_router_ignores_leads_past_no_guard(store):
    transport = httpx.ASGITransport(chapters.create_app(chapters.Settings(store=store)), root_path="/chap")
    asking = httpx.AsyncClient(transport=transport).get("http://localhost/chapters/api/conversations")
    assert asyncio.run(asking).status_code == 401


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("upstream", "localhost:8080"),
        ("window", 5),
        ("preset", "quick"),
        ("allowed_origins", ["*"]),
        ("allowed_origins", ["null"]),
        ("allowed_origins", ["http://localhost:5173/"]),
        ("allowed_hosts", ["http://chapters"]),
    ],
)
def test_bad_settings_are_named_before_anything_is_made(store, name, value):
    with pytest.raises(chapters.ChaptersError, match=name):
        chapters.create_app(chapters.Settings(store=str(store), **{name: value}))
    assert not store.exists()
