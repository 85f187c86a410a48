"""`chapters connect`, without installing any harness."""

import json
import shlex
import subprocess
import tomllib
from pathlib import PurePosixPath

import pytest
import yaml
from click.testing import CliRunner

from chapters.cli.commands.connect import command as connect
from chapters.cli.harnesses import NAMES, harness_named
from chapters.harnesses.base import Setup, Target
from tests.harnesses.catalog import CATALOG

URL = "http://127.0.0.1:8484"
AWKWARD_MODEL = """org/a "b' $HOME `pwd` #c: {d}\\é🙂"""
PARSERS = {
    ".json": json.loads,
    ".yml": yaml.safe_load,
    ".js": lambda text: json.loads(text[text.index("{") : text.rindex("}") + 1]),
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path


def printed(*words, **variables):
    result = CliRunner().invoke(connect, words, env=variables)
    assert result.exit_code == 0, result.output
    return result.output


def strings_in(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return {text for item in value for text in strings_in(item)}
    return {value} if isinstance(value, str) else set()


def values_read(setup):
    """Every string that the harness would get, once a shell and the harness's parsers have done their work."""
    echo = Setup(("sh", "-c", 'env; printf "%s\\n" "$@"', "sh", *setup.command), environment=setup.environment)
    lines = subprocess.check_output(["sh", "-c", echo.shell()], encoding="utf-8").splitlines()
    words = {line.partition("=")[2] or line for line in lines}
    parsed = [PARSERS[PurePosixPath(name).suffix](text) for name, text in setup.files.items()]
    parsed += [tomllib.loads(line.removeprefix("--config=")) for line in lines if line.startswith("--config=")]
    parsed += [json.loads(word) for word in words if word.startswith('{"')]
    return words | strings_in(parsed)


def test_every_harness_has_a_real_run():
    assert set(CATALOG) == set(NAMES)


@pytest.mark.parametrize("harness", NAMES)
def test_model_url_and_key_survive_quoting(harness):
    url, key = "http://[::1]:8484/it's&$x", "se'cr$et"
    setup = harness_named(harness).setup_for(Target(url, AWKWARD_MODEL, "/a folder", key))
    values = values_read(setup)
    assert values & {AWKWARD_MODEL, f"openai/{AWKWARD_MODEL}"}
    assert values & {url, f"{url}/v1"}
    assert key in values and key not in " ".join(setup.command)
    assert all(f"/a folder/{name}" in values for name in setup.files)


@pytest.mark.parametrize("suffix", ["/", "/v1", "/v1/"])
def test_url_may_end_in_v1(suffix):
    assert printed("pi", "--url", URL + suffix) == printed("pi")


def test_full_names_are_understood():
    assert printed("Claude-Code") == printed("claude")


def test_the_url_follows_the_settings(home):
    (home / "own.toml").write_text('port = 9100\nhost = "0.0.0.0"\nkey = "secret"\n')
    text = printed("mini", "--config", str(home / "own.toml"))
    assert "http://127.0.0.1:9100/v1" in text and "secret" not in text
    assert "http://127.0.0.1:9200/p/shop/v1" in printed("mini", CHAPTERS_PORT="9200", CHAPTERS_PROJECT="shop")
    assert f"{URL}/v1" in printed("mini", "--url", URL, CHAPTERS_PORT="9200")


@pytest.mark.parametrize("harness", NAMES)
def test_text_and_json_say_the_same_and_name_no_file_of_the_harness(harness):
    data, text = json.loads(printed(harness, "--json")), printed(harness)
    assert URL in text
    assert Setup(tuple(shlex.split(data["command"])), environment=data["environment"]).shell() in text
    assert all(f"~/{name}" in text and content in text for name, content in data["files"].items())
    assert all(name.startswith(".config/chapters/") for name in data["files"])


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
