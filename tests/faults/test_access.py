"""Who can reach the proxy, and what a request can lead to. `tests/dashboard/test_guards.py` tries a real browser."""

import base64
import contextlib
import http.client
import json
import re
import socket

import pytest
import zstandard
from aiohttp import web

from chapters.http.app import create_app
from chapters.settings import Settings
from tests.server.story import NEEDLE, START, long_history
from tests.support.chat import SYSTEM, Harness, call, log_text, result, says, step, steps, user
from tests.support.model import ModelServer, fails, fails_midway
from tests.support.store import chapter_files

KEY = "a-dummy-key-7741"
MODEL_ROUTES = [("POST", "/v1/chat/completions"), ("POST", "/p/x/v1/messages"), ("POST", "/v1/responses")]
MODEL_ROUTES += [("POST", "/v1/messages/count_tokens")]
OTHER_ROUTES = [("GET", "/v1/models"), ("POST", "/slots/0"), ("OPTIONS", "/v1/chat/completions"), ("GET", "/")]


@pytest.fixture(scope="module")
def routes(tmp_path_factory):
    """Read from the router, so that a new route is tried too."""
    app = create_app(Settings(store=str(tmp_path_factory.mktemp("routes"))))
    own = [(method, re.sub(r"{\w+}", "x", route.path)) for route in app.routes for method in route.methods or ()]
    assert {("GET", "/metrics"), ("GET", "/chapters/api/search")} < set(own)
    return own + MODEL_ROUTES + OTHER_ROUTES


def status_of(proxy, method, target, headers=None, body=None):
    """`target` goes out exactly as given."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", proxy.port, timeout=60)) as connection:
        connection.request(method, target, body, headers or {})
        return connection.getresponse().status


def test_no_web_page_reaches_any_route(proxy, model, routes):
    rebound = f"elsewhere.test:{proxy.port}"
    for headers in (
        {"origin": "https://elsewhere.test"},
        {"origin": model.url},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"host": rebound, "origin": f"http://{rebound}", "sec-fetch-site": "same-origin"},
        {"host": "localhost.elsewhere.test"},
    ):
        assert {status_of(proxy, *route, headers) for route in routes} == {403}, headers
    assert not model.visits


@pytest.mark.parametrize("key", ["", KEY])
def test_only_the_token_opens_what_shows_or_changes_conversations(model, start_proxy, routes, key):
    proxy = start_proxy(model.url, env={"CHAPTERS_KEY": key})
    own = [route for route in routes if route[1].startswith("/chapters")]
    token = proxy.as_owner["authorization"]
    for headers in ({}, {"x-api-key": key}, {"authorization": token[:-1]}, {"origin": proxy.url, "cookie": token}):
        opened = {path for method, path in own if status_of(proxy, method, path, headers) != 401}
        assert opened == {"/chapters", "/chapters/", "/chapters/static/x", "/chapters/proof", "/chapters/health"}, (
            headers
        )
    refused = {path for method, path in own if status_of(proxy, method, path, proxy.as_owner) in (401, 403)}
    assert refused == {"/chapters/sign-in"}
    for path in ("/%63hapters/api/search", "/chapters%2fapi/search", "/chapters/static/../api/search"):
        assert status_of(proxy, "GET", path) == 401, path


@pytest.mark.proxy(
    env={"CHAPTERS_ALLOWED_HOSTS": "chapters, gateway.test:80", "CHAPTERS_ALLOWED_ORIGINS": "app://chat"}
)
def test_allowed_hosts_and_origins_open_the_models_routes_only(proxy, harness, routes):
    own = [route for route in routes if route not in MODEL_ROUTES + OTHER_ROUTES]
    page = {"origin": "app://chat", "sec-fetch-site": "cross-site"}
    for headers in ({"host": "chapters:8484"}, {"host": "gateway.test:80"}, page):
        assert harness.ask(START, headers=headers).ok
        assert {status_of(proxy, *route, headers | proxy.as_owner) for route in own} == {403}
    for headers, setting in (
        ({"host": "gateway.test:81"}, "allowed_hosts"),
        (page | {"origin": "app://x"}, "allowed_origins"),
    ):
        refusal = harness.client.get("/v1/models", headers=headers)
        assert (refusal.status_code, setting in refusal.text) == (403, True)


async def page(_):
    return web.Response(text="<script>fetch('/chapters/api/conversations')</script>", content_type="text/html")


@pytest.mark.model(routes=[web.get("/page", page)])
def test_a_page_from_the_server_does_not_get_the_dashboards_origin(harness):
    assert harness.client.get("/page").headers["content-security-policy"] == "sandbox"


@pytest.mark.parametrize("host", ["0.0.0.0", "::", ""])
def test_binding_off_loopback_needs_a_key(model, start_proxy, store, host):
    with pytest.raises(RuntimeError, match="needs a key"):
        start_proxy(model.url, "--host", host)
    assert not store.exists()


@pytest.mark.proxy(env={"CHAPTERS_KEY": KEY})
def test_a_key_guards_the_model_and_the_metrics(proxy, model, routes):
    for headers in (
        {},
        {"authorization": "Bearer"},
        {"authorization": f"Bearer {KEY[:-1]}"},
        {"authorization": "Basic é"},
        {"x-api-key": f"{KEY}x", "cookie": KEY},
    ):
        keyed = [route for route in routes if not route[1].startswith("/chapters")]
        assert {status_of(proxy, *route, headers) for route in keyed} == {401}, headers
    assert not model.visits
    basic = base64.b64encode(f"me:{KEY}".encode()).decode()
    for headers in ({"authorization": f"Bearer {KEY}"}, {"x-api-key": KEY}, {"authorization": f"Basic {basic}"}):
        assert status_of(proxy, "GET", "/metrics", headers) == 200
        assert status_of(proxy, "GET", "/metrics", headers | {"origin": "https://elsewhere.test"}) == 403


@pytest.mark.parametrize("upstream_key", ["", "the-servers-dummy-key"])
def test_the_proxys_key_never_reaches_the_server(model, start_proxy, upstream_key):
    model.api_key = upstream_key
    proxy = start_proxy(model.url, env={"CHAPTERS_KEY": KEY, "CHAPTERS_UPSTREAM_KEY": upstream_key})
    with Harness(proxy.url, model, api_key=KEY) as harness:
        assert harness.ask(long_history(), headers={"x-api-key": KEY}).ok
        assert harness.client.get("/props", auth=("me", KEY)).status_code == 200
    assert {visit.headers.get("authorization", "").removeprefix("Bearer ") for visit in model.visits} == {upstream_key}
    assert not [visit for visit in model.visits if KEY in str(visit.headers)]


def test_no_key_reaches_a_tape(model, start_proxy, tmp_path):
    keys, tape = {"CHAPTERS_KEY": "okapi7741zebra", "CHAPTERS_UPSTREAM_KEY": "tapir1319lemur"}, tmp_path / "a.tape"
    proxy, quotation = start_proxy(model.url, "--record", tape, env=keys), f"I saw {' and '.join(keys.values())}."
    with Harness(proxy.url, model, api_key=keys["CHAPTERS_KEY"]) as harness:
        assert harness.ask([user(quotation)], says(quotation), stream=False).text == quotation
    proxy.stop()
    with zstandard.open(tape, "r") as file:
        taped = file.read()
    assert taped.count("I saw") > 1
    assert not [key for key in keys.values() if key in taped]


def test_keys_are_kept_apart_in_whichever_header_they_come(proxy, model):
    def found(headers):
        with Harness(f"{proxy.url}/p/shared", model, api_key=None) as harness:
            harness.client.headers.update(headers)
            return NEEDLE in harness.recall([SYSTEM, user("Something else.")], query="ZEBRA")

    with Harness(f"{proxy.url}/p/shared", model, api_key="one") as harness:
        harness.ask(long_history())
    assert found({"x-api-key": "one"})
    for headers in ({}, {"x-api-key": "two"}, {"api-key": "two"}, {"authorization": "Bearer one", "x-api-key": "two"}):
        assert not found(headers), headers


def test_a_request_cannot_choose_another_server(model, start_proxy):
    async def moved(_):
        return web.Response(status=307, headers={"location": other.url})

    with ModelServer() as other:
        model.stop()
        model.routes = [web.get("/base/moved", moved)]
        model.start()
        proxy, there = start_proxy(f"{model.url}/base"), f"127.0.0.1:{other.port}"
        for target in (f"http://{there}/health", f"//{there}/health", f"/@{there}/health", f"/p/x//{there}/health"):
            assert status_of(proxy, "GET", target, {"x-forwarded-host": there}) == 404
        for target in ("/../health", "/v1/%2e%2e/%2E./health", "/p/x/../health", "/..%5chealth", "/..%2fhealth"):
            assert status_of(proxy, "GET", target) == 400
        assert status_of(proxy, "CONNECT", there) >= 400
        assert status_of(proxy, "GET", "/moved") == 307
        assert not other.visits
    assert all(visit.path.startswith("/base/") for visit in model.visits)


def test_no_name_or_reference_leads_out_of_the_store(harness, proxy, store):
    outside = store.parent / "outside.md"
    outside.write_text(NEEDLE)
    escape = "../../../outside.md"
    history = [SYSTEM, user(escape), says(None, call(escape, escape, path=escape)), result(escape, log_text(0, 2000))]
    history += steps(20)
    assert harness.ask(history, model=escape).ok
    assert escape in chapter_files(store)[0].front["title"]

    name = chapter_files(store)[0].front["conversation"]
    for ref in ("../outside.md", escape, str(outside), f"{name}/../../outside.md", f"{name}@../c1", "c1/../outside.md"):
        assert NEEDLE not in harness.recall(history, ref=ref)
        answer = harness.client.get(
            f"/chapters/api/conversations/{name}/text", params={"ref": ref}, headers=proxy.as_owner
        )
        assert answer.status_code in (400, 404), ref
    body = json.dumps(harness.body(START))
    for project in ("..", "%2e%2e", "..%2foutside", "a%2fb", "a%5cb", ".hidden", "a%00", ""):
        assert status_of(proxy, "POST", f"/p/{project}/v1/chat/completions", body=body) == 400, project
    assert status_of(proxy, "GET", "/chapters/static/..%2fapi.py", proxy.as_owner) in (400, 404)
    assert sorted(store.parent.iterdir()) == [outside, store]
    assert outside.read_text() == NEEDLE
    assert not list(proxy.home.iterdir())


@pytest.mark.proxy(env={"CHAPTERS_KEY": KEY})
def test_the_log_holds_no_text_and_no_key_whatever_goes_wrong(proxy, model):
    secret = "okapi7741"
    history = [SYSTEM, user(f"Find {secret}."), *step(0, log_text(0, 2000, secret)), *steps(20, start=1)]
    with Harness(proxy.url, model, api_key=KEY) as harness:
        assert secret in harness.recall(history, query=secret)
        assert not harness.ask(history, fails(400, f"Cannot parse {secret}")).ok
        assert not harness.ask(history, fails_midway(says(secret * 9), secret)).ok
        assert not harness.ask([{"role": [secret]}]).ok
        assert harness.ask([*history, says("Done."), user(f"::chapters {secret}")]).ok
        harness.client.get(f"/chapters/api/search?query={secret}", headers=proxy.as_owner)
        harness.client.get(f"/missing/{secret}?key={KEY}")
    for unreadable in (
        f"GET / HTTP/1.1\r\nauthorization: Bearer {KEY}\x00\r\n\r\n",
        f"POST / HTTP/1.1\r\nhost: localhost\r\nx-api-key: {KEY}\r\ntransfer-encoding: chunked\r\n\r\n{secret}\r\n",
    ):
        with socket.create_connection(("127.0.0.1", proxy.port), timeout=60) as connection:
            connection.sendall(unreadable.encode())
            assert b" 400 " in connection.recv(100)
    proxy.stop()
    assert "Invalid HTTP request" in proxy.log()
    assert secret not in proxy.log()
    assert KEY not in proxy.log()
