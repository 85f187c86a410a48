"""Replay beside vcrpy, and what the pytest fixture adds to a test: `python -m tests.benchmarks.tape_speed`.

Both record the same 200 streamed exchanges from the scripted server, once as separate questions and once as ten
conversations. A replay is timed from opening the file to the last byte of the last reply, with an httpx client.
"""

import contextlib
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import vcr

from chapters import TapeTransport
from chapters.tapes import request
from tests.support.chat import SYSTEM, TOOLS, log_text, says, user
from tests.support.model import ModelServer
from tests.support.proxy import SOURCE

EXCHANGES, REPEATS, TESTS = 200, 3, 100
SUITE = f"""
import httpx, pytest

CLIENT = httpx.Client(trust_env=False)

@pytest.mark.parametrize("number", range({TESTS}))
def test_with_a_tape(number, tape):
    body = {{"model": "local", "stream": True, "messages": [{{"role": "user", "content": f"Question {{number}}"}}]}}
    assert CLIENT.post(tape.base_url + "/chat/completions", json=body).text.endswith("[DONE]\\n\\n")

@pytest.mark.parametrize("number", range({TESTS}))
def test_without(number):
    pass
"""


def workload(turns):
    """Requests, each with a reply of about 100 events, in conversations of so many turns."""
    pick, words = random.Random(0), log_text(0, 200).split()
    for number in range(EXCHANGES):
        if number % turns == 0:
            history = [SYSTEM]
        history = [*history, user(f"What happened here?\n{log_text(number, 5)}")]
        reply = says(" ".join(pick.choices(words, k=72)))
        yield json.dumps({"model": "local", "stream": True, "tools": TOOLS, "messages": history}), reply
        history = [*history, reply]


@contextlib.contextmanager
def with_vcrpy(path, mode):
    """Matching on the body, as a tape does. By default vcrpy gives the next reply to any request for the URL."""
    options = {"record_mode": "all" if mode == "record" else "none", "match_on": ["method", "uri", "body"]}
    with vcr.use_cassette(str(path), **options), httpx.Client(trust_env=False, verify=False) as client:
        yield client


@contextlib.contextmanager
def with_vcrpy_defaults(path, mode):
    with (
        vcr.use_cassette(str(path), record_mode="all" if mode == "record" else "none"),
        httpx.Client(trust_env=False, verify=False) as client,
    ):
        yield client


def with_tape(path, mode):
    request._part.cache_clear()  # as in a new process
    return httpx.Client(transport=TapeTransport(path, mode))


def run(opened, path, mode, url, bodies):
    """The replies, and the seconds by the clock and of this process's CPU."""
    began, used = time.perf_counter(), time.process_time()
    with opened(path, mode) as client:
        replies = []
        for body in bodies:
            with client.stream("POST", url, content=body, headers={"content-type": "application/json"}) as response:
                replies.append(b"".join(response.iter_bytes()))
    return replies, time.perf_counter() - began, time.process_time() - used


def compare(folder, turns):
    bodies, script = zip(*workload(turns), strict=True)
    ways = {
        "vcrpy.yaml": with_vcrpy,
        "vcrpy-by-url.yaml": with_vcrpy_defaults,
        "chapters.yaml": with_tape,
        "chapters.tape": with_tape,
    }
    if turns > 1:
        del ways["vcrpy.yaml"]  # it parses every recorded history again for each request, which takes minutes
    for name, opened in ways.items():
        path = folder / f"{turns}-{name}"
        with ModelServer(1_000_000, fragment=4) as model:
            model.script(*script)
            url = f"{model.url}/v1/chat/completions"
            recorded = run(opened, path, "record", url, bodies)[0]
        replays = [run(opened, path, "replay", url, bodies) for _ in range(REPEATS)]
        assert all(replies == recorded for replies, _, _ in replays)
        wall, cpu = (statistics.median(replay[at] for replay in replays) for at in (1, 2))
        events = sum(reply.count(b"\n\n") for reply in recorded)
        print(f"{turns:2} turns {name:18} {wall:6.2f} s {cpu:6.2f} s CPU {path.stat().st_size:10,} B {events:,} events")


def fixture_cost(folder):
    (folder / "test_suite.py").write_text(SUITE)

    def pytest(*flags, **variables):
        env = os.environ | {"PYTHONPATH": str(SOURCE), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
        words = [sys.executable, "-m", "pytest", "-q", "-p", "chapters.testing.plugin", *flags]
        began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(words, cwd=folder, env=env, check=True, capture_output=True)
        return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used

    with ModelServer() as model:
        pytest("-k", "with_a_tape", "--tape-mode", "record", CHAPTERS_UPSTREAM=model.url)
    both = zip(pytest("-k", "with_a_tape"), pytest("-k", "without"), strict=True)
    wall, cpu = ((taped - plain) / TESTS * 1000 for taped, plain in both)
    print(f"The fixture and one request add {wall:.0f} ms a test, {cpu:.0f} ms of CPU, over {TESTS} tests.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for each in (1, 20):
            compare(Path(scratch), each)
        fixture_cost(Path(scratch))
