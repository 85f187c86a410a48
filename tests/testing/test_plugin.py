"""The pytest plugin, in suites of its own that run in other processes."""

import os
import subprocess
import sys
import tomllib

import pytest

from chapters.tapes import file
from tests.support.chat import says
from tests.support.process import INHERITED
from tests.support.proxy import CHECKOUT, SOURCE

[PLUGIN] = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["entry-points"]["pytest11"].values()
TOKEN = "ghp_" + "q7Zk2Lw9Xb4Nc8Vd1Mf6Hg3Jt5Rp0SyAeUiO"
ASK = """
import os, httpx, pytest

def ask(tape, text):
    body = {"model": "local", "messages": [{"role": "user", "content": text}]}
    reply = httpx.post(f"{tape.base_url}/chat/completions", json=body, trust_env=False)
    return reply.json()["choices"][0]["message"]["content"] if reply.is_success else "refused"
"""


@pytest.fixture
def suite(tmp_path, model):
    """`suite(source, *flags, **variables)` runs pytest on a file with that source, and gives its output."""
    (tmp_path / "pytest.ini").write_text("[pytest]\n")

    def run(source, *flags, **variables):
        (tmp_path / "test_it.py").write_text(source)
        env = {name: os.environ[name] for name in INHERITED if name in os.environ} | variables
        env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(SOURCE), "CHAPTERS_UPSTREAM": model.url}
        env |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        words = [sys.executable, "-m", "pytest", "-q", "-p", PLUGIN, *flags]
        return subprocess.run(words, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120).stdout

    return run


def test_each_test_gets_a_tape_of_its_own_also_under_xdist(suite, model, tmp_path):
    source = f"""{ASK}
@pytest.mark.parametrize("text", ["a/b", "a:b", "A", "a"])
def test_one(tape, text):
    assert ask(tape, text) == "Done."

class TestGroup:
    def test_one(self, tape):
        assert ask(tape, "in a class") == "Done."

def test_that_asks_nothing(tape):
    assert tape.base_url == tape.url + "/v1"
"""
    assert "6 passed" in suite(source, "--tape-mode", "record", "-p", "xdist", "-n", "2")
    model.stop()
    assert "6 passed" in suite(source, "-p", "xdist", "-n", "2")
    names = {path.name.lower() for path in (tmp_path / "tapes" / "test_it").iterdir()}
    assert len(names) == 5 and {"testgroup.test_one.yaml", "test_one[a].yaml"} < names
    assert not (tmp_path / "home").exists(), "the user's store is left alone"


def test_a_miss_fails_a_test_that_caught_the_error_and_a_mask_mends_it(suite, model, tmp_path):
    source = ASK + "def test_it(tape):\n    ask(tape, 'Today is ' + os.environ['DAY'])\n"
    assert "This test has no tape yet." in suite(source, DAY="2027-01-04")
    suite(source, "--tape-mode", "record", DAY="2027-01-04")
    output = suite(source, DAY="2027-01-05")
    assert "1 failed in" in output and len(model.generations) == 1
    assert 'Recorded: "Today is 2027-01-04"\nAsked:    "Today is 2027-01-05"' in output
    assert "with the mask 'dates'" in output
    assert "1 passed" in suite(source, "-o", "tape_masks=ready", DAY="2027-01-05")
    assert "1 passed" in suite(f"{source}pytestmark = pytest.mark.tape(masks=['dates'])", DAY="2027-01-05")


def test_recording_again_replaces_the_replies_and_extending_adds_to_them(suite, model, tmp_path):
    source = ASK + "def test_it(tape):\n    assert ask(tape, 'Well?') == 'Old.'\n"
    model.script(says("Old."), says("New."), says(f"It is {TOKEN}."))
    assert "1 passed" in suite(source, "--tape-mode", "record")
    assert "1 failed" in suite(source, "--tape-mode", "record")
    [kept] = (tmp_path / ".pytest_cache").rglob("test_it.yaml.~1~")
    assert "Old." in kept.read_text()

    longer = source.replace("Old.", "New.") + "    assert 'It is' in ask(tape, 'And?')\n"
    output = suite(longer, "--tape-mode", "extend")
    assert "1 passed" in output and "was redacted (github-token)" in output
    model.stop()
    assert "1 passed" in suite(longer)
    assert TOKEN not in (tmp_path / "tapes" / "test_it" / "test_it.yaml").read_text()


def test_a_recording_that_asks_nothing_empties_the_tape_unless_the_test_was_skipped(suite, tmp_path):
    source = f"""{ASK}
@pytest.mark.parametrize("how", ["skips", "passes"])
def test_it(tape, how):
    if os.environ.get("ASKS"):
        ask(tape, "Well?")
    elif how == "skips":
        pytest.skip()
"""
    suite(source, "--tape-mode", "record", ASKS="1")
    suite(source, "--tape-mode", "record")
    tapes = {path.stem: len(file.read(path)) for path in (tmp_path / "tapes" / "test_it").iterdir()}
    assert tapes == {"test_it[skips]": 1, "test_it[passes]": 0}


def test_a_suite_with_no_tape_loads_only_the_plugin_itself(suite):
    source = """
import sys

def test_it():
    ours = sorted(name for name in sys.modules if name.startswith("chapters"))
    assert ours == ["chapters", "chapters.testing", "chapters.testing.plugin"]
    assert not {"anyio", "httpx", "msgspec", "starlette", "yaml"} & set(sys.modules)
"""
    assert "1 passed" in suite(source)
