"""The proxy's own cost, at a tenth of each size and at full size: `python -m tests.benchmarks.scale [CASE...]`.

The cases are `stall`, `attach` and `crowd`. Each time is also given in the proxy's CPU time, which a busy machine
disturbs less. The system counts that in steps of about 10 ms.
"""

from __future__ import annotations

import asyncio
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import psutil

from tests.benchmarks import load
from tests.server.story import START, toc_of
from tests.support.chat import SYSTEM, Harness, log_text, says, step, steps, user
from tests.support.model import ModelServer, Reply
from tests.support.proxy import Proxy
from tests.support.store import rows

WINDOW = 32_768
PACE = 0.005  # seconds between the pieces of the stream that is watched


@contextmanager
def serving() -> Iterator[tuple[Proxy, Harness]]:
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(window=WINDOW, fragment=1) as model,
        Proxy(model.url, Path(folder) / "store") as proxy,
        Harness(proxy.url, model) as harness,
    ):
        assert harness.ask([SYSTEM, user("Wake up.")]).ok
        yield proxy, harness


def clocks(process: psutil.Process) -> tuple[float, float]:
    return time.monotonic(), sum(process.cpu_times()[:2])


def stall(share: float) -> str:
    """The longest gap in one stream while another conversation's large result is taken in, stored and indexed."""
    size, ticks = int(20e6 * share), []
    with serving() as (proxy, harness), ThreadPoolExecutor() as pool:
        process = psutil.Process(proxy.process.pid)
        body = json.dumps(harness.body([*START, *step(0, log_text(0, size // 38)[:size])])).encode()

        def send() -> float:
            began = time.monotonic()
            assert harness.post(body).ok
            answered = time.monotonic() - began
            while not rows(proxy.store, "SELECT 1 FROM search_pieces WHERE id % 4096"):  # the index has read it
                time.sleep(0.2)
            return answered

        with harness.open([SYSTEM, user("Go on.")], Reply(says("word " * 20_000), pace=PACE), max_tokens=None) as live:
            sending = pool.submit(send)
            for _ in live.iter_raw():
                ticks.append(clocks(process))
                if sending.done():
                    break
            assert sending.done(), "the stream ended first"
    wall, cpu = (max(later - earlier for earlier, later in pairwise(clock)) for clock in zip(*ticks, strict=True))
    return (
        f"{size / 1e6:.0f} MB result: longest gap {wall * 1000:.0f} ms ({cpu * 1000:.0f} ms of CPU), "
        f"answered in {sending.result():.2f} s"
    )


def attach(share: float) -> str:
    """A history that the proxy has never seen, and its next request after a restart. Counting is included."""
    told = []
    with serving() as (proxy, harness):
        count = round(1e6 * share / harness.model.count({"messages": steps(100)}) * 100)
        history = [*START, *steps(count)]
        tokens = harness.model.count({"messages": history})
        for name, sent in (("new", history), ("after a restart", [*history, *step(count)])):
            process, body = psutil.Process(proxy.process.pid), json.dumps(harness.body(sent)).encode()
            before, outcome, after = clocks(process), harness.post(body), clocks(process)
            assert outcome.ok and toc_of(outcome), outcome
            told.append(f"{name} {after[0] - before[0]:.2f} s ({after[1] - before[1]:.2f} s of CPU)")
            proxy.restart()
    return f"{tokens:,} tokens in {len(history):,} messages: {', '.join(told)}"


def crowd(share: float) -> str:
    """Each conversation makes 100 requests, and sends the next as soon as it has a reply."""
    at_once = round(32 * share)
    with tempfile.TemporaryDirectory() as folder:
        ran = asyncio.run(load.run(Path(folder) / "store", 100 * at_once, at_once))
    first, last, waits = ran.samples[0], ran.samples[-1], statistics.quantiles(ran.waits, n=100)
    return (
        f"{at_once} conversations: {(last.cpu - first.cpu) / (last.requests - first.requests) * 1000:.1f} ms of CPU "
        f"a request, wait {waits[49] * 1000:.0f} ms (median), {waits[98] * 1000:.0f} ms (99th percentile)"
    )


if __name__ == "__main__":
    cases = {case.__name__: case for case in (stall, attach, crowd)}
    for name in sys.argv[1:] or cases:
        for share in (0.1, 1):
            print(f"{name:6}  {cases[name](share)}", flush=True)
