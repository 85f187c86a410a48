"""`chapters launch` as a process, with a stand-in for the harness. `tests/harnesses` launches the real ones."""

import contextlib
import dataclasses
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from chapters.cli import main
from chapters.cli.harnesses import harness_named
from chapters.errors import ChaptersError
from chapters.launch import harness, savings, server
from chapters.store import catalog
from chapters.store.database import Store
from chapters.usage import live
from chapters.usage.report import RequestStats
from tests.launch import stand_in
from tests.support.model import ModelServer
from tests.support.process import free_port, wait_until
from tests.support.proxy import CHAPTERS, SOURCE

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is started by a shell script")


class Desk:
    """A user's home, project and port, and the launches that they start there."""

    def __init__(self, folder, store, upstream):
        self.folder, self.store, self.upstream, self.port = folder, store, upstream, free_port()
        self.launches = []
        for name in ("bin", "home", "project"):
            (folder / name).mkdir()
        for name in ("mini", "claude", "codex"):
            (folder / "bin" / name).write_text(
                f'#!/bin/sh\nexec {shlex.join([sys.executable, stand_in.__file__])} "$@"'
            )
            (folder / "bin" / name).chmod(0o700)
        self.env = {"HOME": str(folder / "home"), "PATH": str(folder / "bin"), "PYTHONPATH": str(SOURCE)}

    def launch(self, *words, **variables):
        """Start a launch as a terminal's foreground job, in a process group of its own."""
        variables = {"CHAPTERS_UPSTREAM": self.upstream, **variables}
        command = [*CHAPTERS, "launch", f"--port={self.port}", f"--store={self.store}", *words]
        command.insert(1, "-P")  # as the installed command does
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        cwd, env = self.folder / "project", self.env | variables
        self.launches.append(subprocess.Popen(command, cwd=cwd, env=env, text=True, start_new_session=True, **pipes))
        return self.launches[-1]

    def has_proxy(self):
        return live.is_healthy(f"http://127.0.0.1:{self.port}")

    def wait_for_no_proxy(self):
        wait_until(lambda: not self.has_proxy(), "the proxy to stop")


@pytest.fixture
def desk(tmp_path, store, model):
    made = Desk(tmp_path, store, model.url)
    yield made
    for launch in made.launches:
        if launch.poll() is None:
            os.killpg(launch.pid, signal.SIGKILL)
        with contextlib.suppress(ValueError):
            launch.communicate()


def tell(launch, order):
    print(order, file=launch.stdin, flush=True)
    return json.loads(launch.stdout.readline() or pytest.fail(launch.stderr.read()))


def finish(launch, status=0):
    """What the launch said. Standard output must have been the harness's alone."""
    printed, said = launch.communicate(f"exit {status}\n", timeout=60)
    assert (launch.returncode, printed) == (status, ""), said
    return said


def refusal(launch):
    _, said = launch.communicate(timeout=60)
    assert launch.returncode == 1 and "Traceback" not in said, said
    return said


def test_a_run_gets_its_arguments_and_keys_and_gives_its_status(desk, model):
    model.api_key = "the-servers"
    (desk.folder / "project" / "click.py").write_text("raise SystemExit('imported from the project')")
    words = ["--help", "--port", "1", "a b", "$HOME", "--", ""]
    launch = desk.launch("mini", "--", *words, CHAPTERS_KEY="the-proxys", CHAPTERS_UPSTREAM_KEY="the-servers")
    arguments = tell(launch, "arguments")
    assert arguments[2:] == words
    assert tell(launch, "ask") == tell(launch, "ask") == 200
    said = finish(launch, 7)
    desk.wait_for_no_proxy()

    cached, prompt = (sum(getattr(visit, name) for visit in model.generations) for name in ("cached", "prompt_tokens"))
    assert "Requests: 2. Conversations: 1;" in said and f"saved reading {cached} of {prompt} prompt tokens" in said
    log = Path(said.partition("log is ")[2].splitlines()[0])
    assert "| prompt" in log.read_text() and "| prompt" not in said
    assert log.stat().st_mode & 0o777 == 0o600


def test_settings_are_private_and_last_only_for_the_run(desk):
    launch = desk.launch("claude")
    settings = Path(tell(launch, "arguments")[1])
    assert json.loads(settings.read_text())["env"]["ANTHROPIC_BASE_URL"] == f"http://127.0.0.1:{desk.port}"
    assert settings.parent.stat().st_mode & 0o777 == 0o700
    launch.terminate()  # to the launch alone, which passes it on
    assert launch.wait(30) == 128 + signal.SIGTERM
    assert "No request reached the proxy." in launch.stderr.read()
    assert not settings.parent.exists()
    desk.wait_for_no_proxy()


def test_ctrl_c_is_for_the_harness_alone(desk):
    launch = desk.launch("mini")
    assert tell(launch, "ask") == 200
    os.killpg(launch.pid, signal.SIGINT)
    assert json.loads(launch.stdout.readline()) == "interrupted"
    assert tell(launch, "ask") == 200
    assert "Requests: 2." in finish(launch)


def test_launches_at_once_share_a_proxy_until_the_last_is_gone(desk):
    launches = [desk.launch("--project=shop", "mini"), desk.launch("mini"), desk.launch("mini")]
    assert [tell(launch, "ask") for launch in launches] == [200] * 3
    assert {each.project for each in catalog.conversations(Store(desk.store), "")} == {"shop", ""}
    said = [finish(launch) for launch in launches[:2]]
    assert "Requests: 1." in said[0]
    assert tell(launches[2], "ask") == 200
    os.killpg(launches[2].pid, signal.SIGKILL)
    assert sum("log is" in each for each in [*said, launches[2].stderr.read()]) == 1
    again = desk.launch("mini")  # while that proxy may be stopping
    assert tell(again, "ask") == 200
    assert "Requests: 1." in finish(again)
    desk.wait_for_no_proxy()


def test_a_proxy_that_was_running_is_used_and_left_running(desk, proxy, tmp_path):
    launch = desk.launch("mini")
    assert tell(launch, "ask") == 200
    assert f"through {proxy.url}" in finish(launch)
    with ModelServer() as other:
        assert f"in front of {desk.upstream}, not {other.url}" in refusal(
            desk.launch("mini", CHAPTERS_UPSTREAM=other.url)
        )
    # Naming the default is naming a server. It is only compared, and never called.
    assert "not http://127.0.0.1:8080" in refusal(desk.launch("mini", CHAPTERS_UPSTREAM="http://127.0.0.1:8080"))
    assert "keeps another store" in refusal(desk.launch(f"--port={proxy.port}", f"--store={tmp_path / 'b'}", "mini"))
    live.announce(Store(desk.store), f"http://127.0.0.1:{desk.port}")  # as a second proxy that came and went would
    assert f"through {proxy.url}" in finish(desk.launch(f"--port={proxy.port}", "mini"))
    assert live.is_healthy(proxy.url) and not desk.has_proxy()


def test_a_launch_that_fails_says_why_and_leaves_no_proxy(desk, model):
    assert "no `pi` on your PATH" in refusal(desk.launch("pi"))
    with socket.create_server(("127.0.0.1", desk.port)):
        assert f"did not start. Cannot listen on 127.0.0.1:{desk.port}" in refusal(desk.launch("mini"))
    model.loading = True
    assert "Loading model" in refusal(desk.launch("mini"))
    desk.wait_for_no_proxy()


@pytest.mark.filterwarnings("ignore::ResourceWarning")  # the proxy outlives the command, which here is no process
def test_the_usual_ports_are_tried_only_if_no_server_is_named(desk, model, monkeypatch):
    def launched(*options):
        words = ["launch", f"--port={desk.port}", f"--store={desk.store}", *options, "mini"]
        result = CliRunner().invoke(main, words, env=desk.env | {"XDG_CONFIG_HOME": None, "XDG_STATE_HOME": None})
        desk.wait_for_no_proxy()
        return result.output

    (desk.folder / "bin" / "mini").write_text("#!/bin/sh\n")
    monkeypatch.setattr(server, "USUAL", (model.url,))
    assert f"at {model.url}, through" in launched()
    model.visits.clear()
    with ModelServer() as named:
        assert f"at {named.url}, through" in launched(f"--upstream={named.url}")
    assert not model.visits


@pytest.mark.parametrize(
    ("words", "at"),
    [("exec go", 0), ("-c a=1 exec resume --config=b=2 go", 4), ("exec -cb=2 go", 1), ("exec -- -c", 0)],
)
def test_codex_gets_its_settings_beside_the_users_last_override(desk, monkeypatch, capfd, words, at):
    (desk.folder / "bin" / "codex").write_text('#!/bin/sh\nprintf "%s\\n" "$@"')
    monkeypatch.setenv("PATH", desk.env["PATH"])
    assert harness.run(harness_named("codex"), "http://proxy", "m", "local", words.split()) == 0
    assert capfd.readouterr().out.splitlines().index('--config=model="m"') == at


def test_settings_that_would_be_hidden_are_refused(desk, monkeypatch):
    policy = desk.folder / "policy.json"
    strict = dataclasses.replace(harness_named("mini"), hides_files=(str(policy),), hides_variables=("OWN_SETTINGS",))
    monkeypatch.setenv("PATH", desk.env["PATH"])
    harness.check(strict)
    monkeypatch.setenv("OWN_SETTINGS", "{}")
    with pytest.raises(ChaptersError, match=r"\$OWN_SETTINGS out of force"):
        harness.check(strict)
    policy.touch()
    with pytest.raises(ChaptersError, match=r"policy\.json out of force"):
        harness.check(strict)


def test_savings_add_up_only_what_was_measured():
    def request(conversation, **counts):
        return RequestStats(time=0, conversation=conversation, length=1, **counts)

    requests = [
        request("a", all_prompt=4000, all_cached=3000, deferrals=[(3, 9000, 600)], recalls=2),
        request("a", status=502, failure="The server is down."),
        request("b", status=499),
        request("b", all_prompt=5000, continuations=[(7000, 2000), (6000, 1000)]),
    ]
    assert savings.described(requests) == [
        "Requests: 4. Conversations: 2; try `chapters show b`.",
        "Failed: 1, the last with 502. The server is down.",
        "The cache saved reading 3,000 of 4,000 prompt tokens (75%).",
        "Continuations: 2, which freed 10,000 tokens of the window.",
        "Deferrals: 1, which saved reading 8,400 tokens.",
        "Recalls: 2.",
    ]
