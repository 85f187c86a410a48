"""The log of a proxy that nobody watches: each line has its date, and each failure its cause."""

import re
import time
from datetime import datetime

import pytest

from tests.support.chat import Harness, says, system, user
from tests.support.model import cut_short, fails, fails_midway

SECRET, KEY = "okapi7741", "a-dummy-key-5512"
ASKED = [user(f"Find {SECRET}.")]


def failures(proxy):
    return re.findall(r"failed with (\d+): (.*)", proxy.log())


@pytest.mark.proxy(env={"CHAPTERS_KEY": KEY, "TZ": "XXX-5:30"})
def test_each_failure_is_logged_once_with_its_date_and_cause_and_nothing_quoted(proxy, model):
    def check(outcome, status, cause):
        expected.append(cause)
        assert not outcome.ok
        assert len(failures(proxy)) == len(expected)
        assert failures(proxy)[-1][0] == str(status) and cause in failures(proxy)[-1][1]

    expected = []
    with Harness(proxy.url, model, api_key=KEY) as harness, Harness(proxy.url, api_key=SECRET) as stranger:
        check(harness.ask(ASKED, fails(401, f"Bad key {KEY}")), 401, "did not accept the API key")
        check(harness.ask(ASKED, fails(404, f"No {SECRET}")), 404, "no such model")
        check(harness.ask(ASKED, fails(400, f"Cannot parse {SECRET}")), 400, "refused the request")
        check(harness.ask(ASKED, fails_midway(says(SECRET * 9), SECRET)), 500, "an error of its own")
        check(harness.ask(ASKED, fails_midway(says(SECRET * 9))), 500, "filled the model server's context")
        check(harness.ask(ASKED, cut_short(says(SECRET * 9))), 502, "closed the connection")
        check(harness.ask([system(f"{SECRET} " * 20_000), *ASKED]), 400, "leave no room")
        check(harness.ask([{"role": [SECRET]}]), 400, "malformed")
        check(stranger.ask(ASKED), 401, "lacks the proxy's key")
        model.stop()
        check(harness.ask(ASKED), 502, f"Cannot reach the model server at {model.url}")
    assert SECRET not in proxy.log() and KEY not in proxy.log()
    for line in proxy.log().splitlines():
        assert line.split()[0].endswith("+0530")
        assert datetime.fromisoformat(line.split()[0]).timestamp() == pytest.approx(time.time(), abs=600)


@pytest.mark.proxy("--shadow")
def test_shadow_mode_gives_causes_too(proxy, harness):
    harness.ask(ASKED, fails(503, SECRET))
    harness.ask(ASKED, cut_short(says(SECRET * 9), drop=False))
    proxy.wait_for_log("failed with", 2)
    assert [cause.split()[-1] for _, cause in failures(proxy)] == ["busy", "shape."]


def test_a_proxy_that_cannot_start_says_when_and_why(proxy):
    second = proxy.cli("serve", "--port", proxy.port)
    assert second.returncode == 1
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\S+ Error: Cannot listen on .*\n", second.stderr)
