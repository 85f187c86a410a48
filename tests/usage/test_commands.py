import json
import subprocess

import pytest

from tests.support.chat import system
from tests.support.proxy import CHAPTERS
from tests.usage.support import LONG_SYSTEM, NEXT_STEP, OPENING

CHANGED = [system(LONG_SYSTEM["content"].replace("main", "\x1b[2J[red]fix")), *OPENING[1:], *NEXT_STEP]


def test_stats_add_up_what_the_server_saw(proxy, model, harness):
    assert proxy.cli("stats").stdout == "No requests yet.\n"
    harness.play(OPENING)
    harness.ask(CHANGED)

    stats, seen = json.loads(proxy.cli("stats", "--json").stdout), model.generations
    assert stats["hit_rate"] == pytest.approx(sum(v.cached for v in seen) / sum(v.prompt_tokens for v in seen))
    assert [(misses["cause"], misses["count"]) for misses in stats["misses"]] == [("system_prompt", 1)]
    assert sum(stats["parts"].values()) == seen[-1].prompt_tokens
    assert "- Branch: main\n+ Branch: \\x1b[2J[red]fix\n" in proxy.cli("stats").stdout
    assert json.loads(proxy.cli("stats", "--json", "--project", "other").stdout)["requests"] == 0
    assert "no conversation 'nobody'" in proxy.cli("stats", "nobody").stderr


def test_status_finds_the_proxy_by_its_store(proxy, harness):
    harness.ask(OPENING)
    assert f"running at {proxy.url}/v1" in proxy.cli("status").stdout
    proxy.kill()
    status = json.loads(proxy.cli("status", "--json").stdout)
    assert (status["running"], status["messages"], status["last_request"]["length"]) == (False, 7, 7)


@pytest.mark.proxy(env={"CHAPTERS_KEY": "local"})
def test_status_does_without_the_proxys_key(proxy):
    del proxy.env["CHAPTERS_KEY"]
    assert "dashboard" in proxy.cli("status").stdout


def test_watch_shows_earlier_requests_and_then_new_ones(proxy, harness):
    harness.ask(OPENING)
    command = [*CHAPTERS, "watch", "--json", "--store", str(proxy.store)]
    with subprocess.Popen(command, env=proxy.env, stdout=subprocess.PIPE) as watch:
        try:
            assert json.loads(watch.stdout.readline())["length"] == 7
            harness.ask(CHANGED)
            assert json.loads(watch.stdout.readline())["misses"][0]["cause"] == "system_prompt"
        finally:
            watch.kill()
