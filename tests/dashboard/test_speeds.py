"""The speeds that the proxy has measured are shown to the user, and the bench models them."""

import json

import msgspec
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from chapters.cli import main
from chapters.features import speeds
from chapters.features.speeds import Measurements
from chapters.store.database import Store
from chapters.window.speed import BAND, SHALLOWEST_CUT, Curve
from tests.support.chat import SYSTEM, says, steps, user

READING, WRITING = Curve(1 / 2000, 1 / 2000 / 8192), Curve(1 / 80, 1 / 80 / 32_768)
HISTORY = [SYSTEM, user("Check every part."), *steps(2), says()]

pytestmark = pytest.mark.model(window=131_072)


@pytest.fixture
def chapters(harness, model, proxy, store):
    """Runs a command on a store that has one request, and the curves above to a depth of 32,768."""
    harness.ask(HISTORY[:-1])
    proxy.stop()
    samples = ({band: [1 / curve.rate((band + 0.5) * BAND)] for band in range(16)} for curve in (READING, WRITING))
    speeds.save(Store(store), model.url, {"local": msgspec.json.encode(Measurements(*samples))})

    def run(*words, **environment):
        done = CliRunner().invoke(main, [*map(str, words), "--store", str(store)], env=environment)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run


def test_stats_and_doctor_give_the_speeds_and_the_size_at_which_the_proxy_continues(chapters, model):
    [pace] = json.loads(chapters("stats", "--json"))["speeds"]
    assert pace["writing"] == [{"depth": 0, "tokens_per_second": 80}, {"depth": 32_768, "tokens_per_second": 40}]
    assert SHALLOWEST_CUT <= pace["continues_at"] < 100_000
    for printed in chapters("stats"), chapters("doctor", "--upstream", model.url):
        assert "reads 2,000 tokens/s at a depth of 0 and 400 at 32,768" in printed
        assert f"continues for speed past {pace['continues_at']:,} tokens" in printed
    assert "fills the window, since fill_window is set" in chapters("stats", CHAPTERS_FILL_WINDOW="true")


def test_the_bench_models_the_measured_machine_unless_it_is_given_another(chapters, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps(HISTORY))

    def machine(*flags):
        printed = json.loads(chapters("bench", tmp_path / "run.json", "--json", *flags))
        names = "speeds_of", "prefill_rate", "prefill_halved_at", "decode_rate", "decode_halved_at"
        return [printed[name] for name in names]

    assert machine() == ["local", 2000, 8192, 80, 32_768]
    assert machine("--prefill-rate", 50) == ["local", 50, None, 80, 32_768]
    assert machine("--model", "another") == [None, 100, None, 10, None]


def test_the_dashboard_gives_the_same(chapters, model, start_proxy, page):
    [pace] = json.loads(chapters("stats", "--json"))["speeds"]
    page.goto(start_proxy(model.url).link())
    expect(page.get_by_label("Speed")).to_contain_text(f"local {pace['rates']}.{pace['policy']}", timeout=20_000)
