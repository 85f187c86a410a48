import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from chapters.cli import main
from tests.support.chat import Harness
from tests.support.llama import PLAIN_TEXT, LlamaServer
from tests.usage.support import NEXT_STEP, OPENING


def doctor(url: str, *flags: str) -> tuple[int, dict[str, dict]]:
    done = CliRunner().invoke(main, ["doctor", "--upstream", url, "--json", *flags], catch_exceptions=False)
    return done.exit_code, {check["name"]: check for check in json.loads(done.stdout)}


def complaints(checks: dict[str, dict]) -> dict[str, str]:
    return {name: check["verdict"] for name, check in checks.items() if check["verdict"] in ("warn", "fail")}


@pytest.mark.llama(window=16384, flags=["--cache-ram", "0"])
def test_unasked_it_leaves_a_live_conversation_in_the_cache(llama):
    with Harness(llama.url, **PLAIN_TEXT) as harness:
        harness.ask(OPENING)
        code, checks = doctor(llama.url)
        harness.ask(OPENING + NEXT_STEP)
    first, second = llama.tasks()
    assert (code, complaints(checks), checks["cache"]["verdict"]) == (0, {}, "skip")
    assert second.cached >= first.prompt


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"flags": ["-sps", "0"]}, {}),
        ({"flags": ["--cache-ram", "0"]}, {"side request": "warn"}),
        ({"flags": ["--no-cache-prompt"]}, {"cache": "fail"}),
        ({"flags": ["-sps", "0"], "model": "swa"}, {"rewinding": "warn"}),
        ({"flags": ["-sps", "0", "--swa-full"], "model": "swa"}, {}),
        ({"flags": ["-sps", "0"], "model": "hybrid"}, {"rewinding": "warn"}),
    ],
)
def test_a_probe_finds_what_the_flags_cost_and_that_the_remedies_work(options, expected):
    with LlamaServer(window=16384, **options) as llama:
        code, checks = doctor(llama.url, "--probe")
    assert (complaints(checks), code) == (expected, "fail" in expected.values()), checks


@pytest.mark.llama(template=Path(__file__).with_name("forgetful.jinja"), flags=["--parallel", "2"])
def test_a_poor_template_and_small_slots(llama):
    _, checks = doctor(llama.url)
    assert complaints(checks) == dict.fromkeys(["window", "slots", "template", "new turn"], "warn")


@pytest.mark.model(flavour="plain")
def test_a_server_that_tells_nothing(model):
    code, checks = doctor(model.url, "--probe")
    assert (code, complaints(checks)) == (1, {"window": "fail", "counting": "warn", "cache": "warn"})


@pytest.mark.model(api_key="secret")
def test_a_server_that_wants_a_key_or_is_down(model):
    assert "--api-key" in doctor(model.url)[1]["server"]["remedy"]
    assert doctor(model.url, "--api-key", "secret")[0] == 0
    model.stop()
    code, checks = doctor(model.url)
    assert (code, "Cannot reach" in checks["server"]["finding"]) == (1, True)
