"""The proxy itself is killed, told to stop, run twice, or crowded. The long forms are in `tests/benchmarks/`."""

import asyncio
import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.benchmarks import kills, load
from tests.cli.running import report
from tests.faults.crowd import WINDOW, gathered, together
from tests.faults.test_server import interrupted
from tests.server.story import START, long_history
from tests.support.chat import Harness, says
from tests.support.model import Reply
from tests.support.process import wait_until
from tests.support.store import chapter_files

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without telling it")


def test_kills_at_random_moments_lose_nothing():
    assert asyncio.run(kills.run(12))["messages"] > 20


def test_32_conversations_at_once_stay_apart_and_leave_no_socket(store):
    ran = asyncio.run(load.run(store, 1280))
    assert (ran.stored["conversations"], ran.sockets_left) == (32, 0)
    assert ran.stored["artifacts"]
    assert ran.samples[-1].store < ran.sent_bytes / 1e6 / 3


@pytest.fixture
def pair(start_proxy):
    """Starts two proxies at the same moment, on a store that does not exist yet."""

    def start(upstream):
        with ThreadPoolExecutor() as pool:
            return list(pool.map(lambda _: start_proxy(upstream, "--window", WINDOW), range(2)))

    return start


def test_conversations_can_alternate_between_two_proxies_on_one_store(pair, store):
    async def alternate(agent, proxies):
        for number in range(40):
            await agent.step(proxies[number % 2].url)

    async def run():
        async with gathered(eventful=12) as crowd:
            proxies = pair(crowd.url)
            await together(*(alternate(crowd.agent(), proxies) for _ in range(4)), seconds=300)

    asyncio.run(run())
    verified = report(store, "verify")
    assert (verified["checked"]["conversations"], verified["checked"]["messages"]) == (4, 4 * 79)
    assert verified["checked"]["chapters"]


def test_one_request_sent_to_two_proxies_at_once_is_stored_once(pair, model, store):
    def send(proxy):
        with Harness(proxy.url) as harness:
            return harness.post(json.dumps(harness.body(long_history(60))).encode())

    with ThreadPoolExecutor() as pool:
        assert all(outcome.ok for outcome in pool.map(send, pair(model.url) * 2))
    assert all(visit.messages == model.generations[0].messages for visit in model.generations)
    covered = [number for chapter in chapter_files(store) for number in chapter.numbers]
    assert covered == list(range(1, 120))[: len(covered)] != []
    assert report(store, "verify")["checked"]["messages"] == 121


@needs_signals
def test_sigterm_refuses_new_requests_and_lets_a_stream_finish(harness, proxy):
    reply = Reply(says("word " * 2000), pace=0.5)

    def stop():
        proxy.process.terminate()
        wait_until(lambda: not proxy.ready(), "the port to close")
        assert proxy.running
        reply.pace = 0

    outcome = interrupted(harness, START, stop, reply)
    assert outcome.ok
    assert outcome.message == reply.message
    assert proxy.process.wait(30) == 0
    assert "Traceback" not in proxy.log()


@needs_signals
def test_a_second_signal_ends_the_wait(harness, proxy, store):
    with harness.open(long_history(), Reply(says("word " * 2000), pace=1)):
        proxy.process.terminate()
        proxy.wait_for_log("Stopping")
        assert proxy.stop() == -signal.SIGTERM
    assert report(store, "verify")["checked"]["chapters"]
