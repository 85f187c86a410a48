"""Where the token and what it signs may go. `tests/dashboard/test_signing_in.py` follows them into a browser."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import zstandard
from aiohttp import web

from chapters.store import token
from chapters.store.database import Store
from chapters.usage import live
from tests.server.story import START
from tests.support.chat import Harness
from tests.support.process import wait_until
from tests.support.proxy import Proxy

KEYS = {"CHAPTERS_KEY": "the-proxys-dummy-key", "CHAPTERS_UPSTREAM_KEY": "the-servers-dummy-key"}


def signs_in(proxy, link):
    ticket = link.partition("#ticket=")[2].partition("&")[0].strip()
    return httpx.post(f"{proxy.url}/chapters/sign-in", headers={"x-api-key": ticket}, trust_env=False).is_success


def secret_of(proxy):
    return proxy.cli("dashboard", "--token").stdout.strip()


def test_the_token_is_private_and_lasts_until_its_file_is_emptied(proxy, store):
    first = secret_of(proxy)
    assert proxy.as_owner == {"authorization": f"Bearer {first}"}
    assert sys.platform == "win32" or (store / token.FILE).stat().st_mode & 0o777 == 0o600
    assert secret_of(proxy.restart()) == first
    (store / token.FILE).write_text("")
    assert "no token" in proxy.cli("dashboard").stderr
    assert secret_of(proxy.restart()) not in ("", first)


def test_a_token_of_format_1_is_read(store):
    fixture = Path(__file__).parent / "token-v1"
    opened = Store(store)
    shutil.copy(fixture, store / token.FILE)
    assert token.read_or_make(opened).secret == fixture.read_text().strip()


def test_a_link_works_once_and_only_in_its_own_run(proxy):
    link, unused = proxy.cli("dashboard").stdout, proxy.link()
    assert link.startswith(f"{proxy.url}/chapters/#") and secret_of(proxy) not in link
    assert not signs_in(proxy, token.Token().link(proxy.url))
    assert not signs_in(proxy, link.replace("=", "=0"))
    assert [signs_in(proxy, link), signs_in(proxy, link)] == [True, False]
    proxy.stop()
    assert "No proxy is serving" in proxy.cli("dashboard").stderr
    proxy.start()
    assert not (signs_in(proxy, link) or signs_in(proxy, unused))
    elsewhere = proxy.cli("dashboard", "--url", "http://localhost:9000/llm/v1").stdout
    assert elsewhere.startswith("http://localhost:9000/llm/chapters/#") and signs_in(proxy, elsewhere)


def test_the_token_reaches_no_server_log_or_tape(model, start_proxy, tmp_path):
    proxy = start_proxy(model.url, "--record", tmp_path / "a.tape")
    secret = secret_of(proxy)
    with Harness(proxy.url, model, api_key=secret) as harness:
        assert harness.ask(START).ok
        assert harness.client.get("/props", auth=("me", secret)).is_success
        assert harness.client.get("/chapters/api/conversations").is_success
    proxy.stop()
    assert not [visit for visit in model.visits if "authorization" in visit.headers]
    with zstandard.open(tmp_path / "a.tape", "r") as tape:
        assert secret not in tape.read() + proxy.log()
    assert "`chapters dashboard`" in proxy.log() and "ticket" not in proxy.log()


def test_serve_gives_a_terminal_a_link(model, store):
    ours, theirs = pytest.importorskip("pty").openpty()
    proxy = Proxy(model.url, store)
    with os.fdopen(ours, errors="replace") as terminal:
        proxy.process = subprocess.Popen(proxy.command(), env=proxy.env, stderr=theirs)
        os.close(theirs)
        try:
            line = next(line for line in terminal if "Dashboard" in line)
            wait_until(proxy.ready)
            assert signs_in(proxy, line)
        finally:
            proxy.close()


def test_commands_give_nothing_to_another_listener_even_if_it_relays_the_proof(proxy, model, store):
    heard = []

    async def relay(request):
        heard.append(f"{request.raw_path} {request.headers}")
        return web.Response(body=httpx.get(proxy.url + request.raw_path, trust_env=False).content)

    model.stop()
    model.routes = [web.get("/chapters/{rest}", relay)]
    model.start()
    live.announce(Store(store), model.url)
    proxy.env |= KEYS
    assert "not running" in proxy.cli("status").stdout
    assert "No proxy is serving" in proxy.cli("dashboard").stderr
    assert len(heard) == 2
    assert not [secret for secret in (secret_of(proxy), *KEYS.values()) if secret in str(heard)]


@pytest.mark.parametrize("names", [["CHAPTERS_KEY"], list(KEYS)], ids=["alone", "with the server's"])
def test_doctor_sends_only_the_servers_key(proxy, model, names):
    proxy.env |= {name: KEYS[name] for name in names}
    model.api_key = proxy.env.get("CHAPTERS_UPSTREAM_KEY", "")
    assert proxy.cli("doctor", "--upstream", model.url).stdout.startswith("ok")
    assert {visit.headers.get("authorization", "").removeprefix("Bearer ") for visit in model.visits} == {model.api_key}
