"""`chapters connect`, without installing any harness."""

import json
import shlex
import subprocess
import tomllib
from pathlib import PurePosixPath

import pytest
import yaml
from click.testing import CliRunner

from chapters.cli.commands.connect import NAMES, settings_for
from chapters.cli.commands.connect import command as connect
from chapters.harnesses.base import Setup
from tests.harnesses.catalog import CATALOG

URL = "http://127.0.0.1:8484"
AWKWARD_MODEL = """org/a "b' $HOME `pwd` #c: {d}\\é🙂"""
PARSERS = {".json": json.loads, ".toml": tomllib.loads, ".yml": yaml.safe_load}


def strings_in(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return {text for item in value for text in strings_in(item)}
    return {value} if isinstance(value, str) else set()


def values_read(setup):
    """Every string that the harness would get, once a shell and the files' parsers have done their work."""
    echo = Setup(f"env; printf '%s\\n' {setup.command}", environment=setup.environment)
    printed = subprocess.run(["sh", "-c", echo.shell()], capture_output=True, encoding="utf-8", check=True).stdout
    words = {line.partition("=")[2] or line for line in printed.splitlines()}
    return words | strings_in([PARSERS[PurePosixPath(name).suffix](text) for name, text in setup.files.items()])


def test_every_harness_has_a_real_run():
    assert set(CATALOG) == set(NAMES)


@pytest.mark.parametrize("harness", NAMES)
def test_model_and_url_survive_quoting(harness):
    url = "http://[::1]:8484/it's&$x"
    values = values_read(settings_for(harness, url, AWKWARD_MODEL))
    assert values & {AWKWARD_MODEL, f"openai/{AWKWARD_MODEL}"}
    assert values & {url, f"{url}/v1"}


@pytest.mark.parametrize("suffix", ["/", "/v1", "/v1/"])
def test_url_may_end_in_v1(suffix):
    assert settings_for("pi", URL + suffix, "m") == settings_for("pi", URL, "m")


def test_full_names_are_understood():
    assert settings_for("Claude-Code", URL, "m") == settings_for("claude", URL, "m")


@pytest.mark.parametrize("harness", NAMES)
def test_text_and_json_say_the_same(harness):
    setup = Setup(**json.loads(CliRunner().invoke(connect, [harness, "--json"]).output))
    text = CliRunner().invoke(connect, [harness]).output
    assert URL in text
    assert setup.shell() in text
    assert all(f"~/{name}" in text and content in text for name, content in setup.files.items())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("emacs", "choose from pi, opencode"),
        ("goose", "choose from pi, opencode"),
        ("pi --url localhost:8484", "is not a base URL"),
        ("pi --url http://localhost:port", "is not a base URL"),
        ("pi --url http://localhost/?a=b", "is not a base URL"),
        ("pi --model ''", "is not a model name"),
        ("pi --model 'a\nb'", "is not a model name"),
    ],
)
def test_bad_input_is_explained(words, message):
    result = CliRunner().invoke(connect, shlex.split(words))
    assert result.exit_code == 2
    assert message in result.output
