"""Sharing as its user drives it."""

import json
import subprocess

import pytest

from tests.features.support import PROJECT, TOKEN, every_object, work
from tests.support.chat import SYSTEM, Harness, steps, user
from tests.support.process import wait_until
from tests.support.proxy import CHAPTERS, Proxy


@pytest.fixture
def idle_proxy(model, store):
    return Proxy(model.url, store, "--project", PROJECT)


def link(proxy, url):
    words = [*CHAPTERS, "link", url, "--token", "--project", PROJECT, "--store", proxy.store]
    return subprocess.run(words, input=f"ann:{TOKEN}\n", env=proxy.env, capture_output=True, text=True, check=True)


def test_link_sync_forget_and_unlink(idle_proxy, here, server):
    cli = idle_proxy.cli
    name = here.hold(work("Fix the invoice rounding."))
    assert cli("link").stdout == "No project is linked.\n"
    assert "chapters link URL" in cli("sync").stderr
    assert "--project" in cli("link", server.url).stderr
    assert "1 file waiting" in link(idle_proxy, server.url).stdout
    server.stop()
    failed = cli("sync")
    assert failed.returncode == 1
    for said in (failed.stderr, cli("status").stdout):
        assert "is down or unreachable" in said
        assert "1 file waiting" in said
    server.start()
    assert cli("sync").stdout == "shop: 1 pushed, 0 pulled, 0 withdrawn.\n"
    assert json.loads(cli("link", "--json").stdout)[0]["waiting"] == 0
    assert here.link.mirror.exists()
    assert cli("forget", name).returncode == 0
    assert not here.link.mirror.exists()
    assert cli("sync").stdout == "shop: 0 pushed, 0 pulled, 1 withdrawn.\n"
    assert cli("link", "--remove", "--project", PROJECT).stdout == "shop is not linked.\n"


def test_the_server_pushes_and_pulls_once_an_outage_is_over(idle_proxy, model, here, there, server, repository):
    there.join(repository).hold(work("The launch is on Tuesday."))
    there.sync()
    link(idle_proxy, server.url)
    server.stop()
    with idle_proxy as proxy, Harness(proxy.url, model) as harness:
        harness.play([SYSTEM, user("Fix the invoice rounding."), *steps(12)])
        wait_until(lambda: here.state.failure, timeout=30)
        assert here.state.waiting > 0
        server.start()
        wait_until(lambda: not here.state.failure, timeout=60)
        assert b"Fix the invoice rounding." in every_object(repository)
        assert "The launch is on Tuesday." in harness.recall([user("When is it?")], query="launch")
