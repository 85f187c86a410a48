"""32 conversations at once, as fast as the proxy answers: `python -m tests.benchmarks.load [REQUESTS [AT_ONCE]]`.

A conversation that has made 200 requests gives way to a new one. Any error, or text in the wrong place, ends the run.
"""

from __future__ import annotations

import asyncio
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import psutil

from chapters.search import index
from chapters.store.database import DATABASE, Store
from chapters.store.verification import verify
from tests.faults.crowd import WINDOW, gathered, together
from tests.support.proxy import Proxy

LIFE = 200  # requests
PATIENCE = 3600  # seconds


class Sample(NamedTuple):
    """Sizes are in MB. `store` leaves out SQLite's log, which is reused."""

    requests: int
    memory: float
    sockets: int
    cpu: float
    store: float
    new: float


@dataclass
class Load:
    """`samples` has one for each tenth of the run."""

    waits: list[float] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)
    new_bytes: int = 0
    sent_bytes: int = 0
    sockets_left: int = -1
    stored: dict[str, int] = field(default_factory=dict)


def sockets(process: psutil.Process) -> int:
    return sum(each.status != psutil.CONN_LISTEN for each in process.net_connections("tcp"))


async def run(root: Path, requests: int, at_once: int = 32) -> Load:
    load, tickets, messages = Load(), iter(range(requests)), 0

    def sample() -> None:
        files = [root / DATABASE, *root.glob("chapters/*/*"), *root.glob("artifacts/*/*")]
        size, memory, cpu = sum(file.stat().st_size for file in files), process.memory_info().rss, process.cpu_times()
        row = len(load.waits), memory / 1e6, sockets(process), sum(cpu[:2]), size / 1e6, load.new_bytes / 1e6
        load.samples.append(Sample(*row))

    async def converse() -> None:
        nonlocal messages
        agent = crowd.agent()
        for _ in tickets:
            agent = crowd.agent() if agent.requests == LIFE else agent
            messages += 2 if agent.requests else 1
            load.new_bytes += sum(map(len, agent.history[-2:]))
            load.sent_bytes += sum(map(len, agent.history))
            began = time.monotonic()
            await agent.step(proxy.url)
            load.waits.append(time.monotonic() - began)
            if len(load.waits) % (requests // 10) == 0:
                sample()

    async with gathered() as crowd:
        with Proxy(crowd.url, root, "--window", WINDOW) as proxy:
            process = psutil.Process(proxy.process.pid)
            await together(*(converse() for _ in range(at_once)), seconds=PATIENCE)
            await crowd.session.close()
            deadline = time.monotonic() + 15  # the proxy keeps an idle socket to the server for a few seconds
            while sockets(process) and time.monotonic() < deadline:
                await asyncio.sleep(0.1)
            load.sockets_left = sockets(process)
            assert await asyncio.to_thread(proxy.stop) == 0
            others = [line for line in proxy.log().splitlines() if " | prompt " not in line]
        assert len(others) == 3, f"the log holds more than its start, its end and a line for each request: {others[:9]}"

    report = verify(Store(root, readonly=True), index.is_intact)
    assert not report.problems, report.problems
    assert report.checked["messages"] == messages, report.checked
    load.stored = report.checked
    return load


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        load = asyncio.run(run(Path(folder) / "store", *map(int, sys.argv[1:] or [50_000])))
    for sample in load.samples:
        print("{:,} requests: {:.0f} MB, {} sockets, {:.1f} s of CPU, store {:.1f} MB for {:.1f} new".format(*sample))
    waits = statistics.quantiles(load.waits, n=100)
    print(f"wait: median {waits[49] * 1000:.0f} ms, 99th percentile {waits[98] * 1000:.0f} ms")
    print(f"sent {load.sent_bytes / 1e6:,.0f} MB, of which {load.new_bytes / 1e6:,.1f} MB was new")
    print(f"sockets left open: {load.sockets_left}; verified: {load.stored}")
