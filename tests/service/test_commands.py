"""What a script or a person asks of a proxy that runs all day."""

import contextlib
import sqlite3
from datetime import UTC, datetime, timedelta

import click
import pytest
from click.testing import CliRunner

from chapters.cli import main
from tests.cli.running import ids, report, run
from tests.server.story import START, TOC, long_history
from tests.support.chat import log_text, step, system, text_of
from tests.usage.support import LONG_SYSTEM, NEXT_STEP, OPENING


def test_status_exits_with_3_once_the_proxy_is_gone(proxy, store):
    assert report(store, "status")["running"]
    proxy.kill()
    assert not report(store, "status", status=3)["running"]
    assert "not running" in run(store, "status", status=3).stdout


def test_no_command_takes_two_upstreams():
    def taking_one(command, *words):
        if any("--upstream" in option.opts for option in command.params):
            yield words
        for name in command.list_commands(None) if isinstance(command, click.Group) else ():
            yield from taking_one(command.get_command(None, name), *words, name)

    names = list(taking_one(main))
    assert {("serve",), ("doctor",), ("bench",), ("enrich", "run")} <= set(names)
    for name in names:
        refused = CliRunner().invoke(main, [*name, "--upstream", "no-url", "--upstream=no-other-url"])
        assert (refused.exit_code, "'--upstream': give it once" in refused.stderr) == (2, True), name


def test_stats_since_counts_only_later_requests_and_their_misses(proxy, harness, store):
    changed = [system(LONG_SYSTEM["content"].replace("main", "fix")), *OPENING[1:], *NEXT_STEP]
    harness.ask(OPENING)
    harness.ask(changed)
    with contextlib.closing(sqlite3.connect(store / "store.db")) as connection, connection:
        connection.execute("UPDATE requests SET time = time - 10 * 86400")
    last = harness.ask(changed)

    def counted(*words):
        stats = report(store, "stats", *words)
        return stats["requests"], len(stats["misses"])

    last_week = datetime.now(UTC) - timedelta(days=7)
    assert counted() == counted("--since", "2w") == counted("--since", "2001-01-01") == (3, 1)
    for when in ("12h", "1.5 D", f"{last_week:%Y-%m-%d}", f"{last_week:%Y-%m-%d %H:%M}", last_week.isoformat()):
        assert counted("--since", when) == counted(ids(store)[0], "--since", when) == (1, 0), when
    assert report(store, "stats", "--since", "1d")["prompt_tokens"] == last.rounds[0].prompt_tokens
    assert run(store, "stats", "--since", "2999-01-01").stdout == "No requests since 2999-01-01.\n"
    for unclear in ("30m", "01/02/2026", "yesterday", "7", ""):
        assert f"cannot read {unclear!r}" in run(store, "stats", "--since", unclear, status=1).stderr


def test_show_view_has_what_the_server_was_last_sent(harness, store):
    history = [*long_history(), *step(900, log_text(900, 2000))]
    harness.ask(START)
    sent = harness.ask(history)
    (name,) = ids(store)
    view, text = report(store, "show", name, "--view"), run(store, "show", name, "--view").stdout
    assert view["system"] == text_of(sent.prompt[0])
    assert [message["role"] for message in view["messages"]] == [message["role"] for message in sent.prompt[1:]]
    assert [tool["name"] for tool in view["added_tools"]] == ["chapters_recall"]
    assert all(text_of(message) in text for message in sent.prompt)
    assert f"## user (toc)\n\n{TOC}" in text
    assert text.endswith(f"## m{len(history) - 1} tool (stub)\n\n{text_of(sent.prompt[-1])}\n")
    for words in ([f"{name}/m1"], [name, "--lines", "1-2"]):
        assert "only a conversation's id" in run(store, "show", *words, "--view", status=1).stderr


@pytest.mark.proxy("--shadow")
def test_show_view_says_when_there_is_none(harness, store):
    harness.ask(START)
    assert "shadow mode" in run(store, "show", ids(store)[0], "--view", status=1).stderr
