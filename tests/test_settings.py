"""Where settings come from, and how a mistake in one is reported."""

import re

import pytest

from chapters import settings
from chapters.errors import ChaptersError
from tests.support.proxy import CHECKOUT, Proxy


@pytest.fixture
def load(tmp_path):
    def load(toml="", environment=None, **flags):
        path = tmp_path / "settings.toml"
        path.write_bytes(toml if isinstance(toml, bytes) else toml.encode())
        return settings.load({"config": path} | flags, environment or {})

    return load


def test_the_defaults_stay_on_this_machine(load):
    defaults = load()
    assert (defaults.host, defaults.port, defaults.upstream) == ("127.0.0.1", 8484, "http://127.0.0.1:8080")
    assert defaults.window is None


def test_flags_beat_variables_which_beat_the_file(load):
    assert load("port = 1", port=None).port == 1
    assert load("port = 1", {"CHAPTERS_PORT": "2"}).port == 2
    assert load("port = 1", {"CHAPTERS_PORT": "2"}, port="3").port == 3
    assert load("port = 1", {"CHAPTERS_PORT": ""}).port == 1


def test_a_setting_beats_its_preset(load):
    assert load(preset="gradual").tail_tokens > load().tail_tokens
    assert load("tail_tokens = 7", preset="gradual").tail_tokens == 7


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/"])
def test_the_upstream_may_end_in_v1(load, ending):
    assert load(upstream=f"http://127.0.0.1:1/llm{ending}").server_root == "http://127.0.0.1:1/llm"


def test_a_file_saved_on_windows_is_read(load):
    assert load("\ufeffversion = 1\r\nwindow = 4096\r\n").window == 4096


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"toml": "windw = 4096"}, "windw in .*settings.toml.* window"),
        ({"toml": "[server]\nport = 1"}, "server in"),
        ({"toml": "window = 'large'"}, "'large' for window in"),
        ({"toml": "window = true"}, "window"),
        ({"toml": "window = "}, "settings.toml.*line 1|settings.toml.*end of document"),
        ({"toml": "window = 1".encode("utf-16")}, "UTF-8"),
        ({"toml": "version = 2"}, "format 2"),
        ({"toml": "keepalive_seconds = nan"}, "keepalive_seconds"),
        ({"toml": "window = 4096\ntail_tokens = 4000"}, "tail_tokens"),
        ({"environment": {"CHAPTERS_WINDW": "4096"}}, "CHAPTERS_WINDW"),
        ({"environment": {"CHAPTERS_WARM": "maybe"}}, "'maybe' for CHAPTERS_WARM"),
        ({"toml": "prune_after = '3m'"}, "prune_after is '3m'.* such as 30d"),
        ({"toml": "prune_after = '0d'"}, "an hour or more"),
        ({"toml": "prune_after = 30"}, "30 for prune_after"),
        ({"port": "70000"}, "--port"),
        ({"window": "-1"}, "--window"),
        ({"upstream": "localhost:8080"}, "upstream"),
        ({"upstream": "http://127.0.0.1:port"}, "upstream"),
        ({"upstream": "http://127.0.0.1:8080/v1/chat/completions"}, "upstream"),
        ({"on_miss": "record"}, "--on-miss does nothing without --replay"),
        ({"window": "32k"}, "--window: write a whole number"),
        ({"config": "~nobody9/settings.toml"}, "no home folder"),
        ({"project": "../other"}, "project"),
        ({"config": "missing.toml"}, "missing.toml"),
    ],
)
def test_a_mistake_is_named(load, given, named):
    with pytest.raises(ChaptersError, match=named):
        load(**given)


@pytest.mark.parametrize("toml", ["key = 73197319", "upstream = 'http://me:73197319@127.0.0.1'"])
def test_a_secret_is_not_repeated_in_the_complaint(load, toml):
    with pytest.raises(ChaptersError) as refusal:
        load(toml)
    assert "73197319" not in str(refusal.value)


def test_the_example_files_load_and_explain_every_setting(load):
    examples = [path.read_text(encoding="utf-8") for path in (CHECKOUT / "config").glob("*.toml")]
    assert len([load(example) for example in examples]) >= 2
    assert set(settings.NAMES) <= set(re.findall(r"^(?:# ?)?(\w+) =", "\n".join(examples), re.M))


def test_a_mistake_stops_the_proxy_at_start(model, store):
    with pytest.raises(RuntimeError, match="--window") as stopped, Proxy(model.url, store, "--window", "large"):
        pass
    assert "Traceback" not in str(stopped.value)
