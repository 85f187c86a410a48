"""Kills the proxy at random moments while agents work: `python -m tests.benchmarks.kills [KILLS [SEED]]`.

After each kill the store must verify. Each agent then sends its request again, and must get the view that it had.
"""

from __future__ import annotations

import asyncio
import multiprocessing
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import aiohttp

from chapters.http.run import serve
from chapters.search import index
from chapters.settings import Settings
from chapters.store.database import DATABASE, Store
from chapters.store.verification import verify
from tests.faults.crowd import WINDOW, Agent, Crowd, gathered, together
from tests.support.process import free_port

AGENTS = 3
KILLS_A_STORE = 25  # verifying reads all of a store, so each is kept small
PATIENCE = 120  # seconds for one life of the proxy

# Importing takes far longer than the work between two kills, so each proxy is forked with that done, where it can be.
PROCESSES = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
PROCESSES.set_forkserver_preload(
    ["chapters.http.run", "chapters.store.verification", "tests.faults.crowd", "uvloop", "yaml", "regex"]
)


async def work(agent: Agent, url: str, steps: int) -> None:
    """Take `steps` steps, waiting for a proxy that is still starting."""
    goal = agent.requests + steps
    while agent.requests < goal:
        try:
            await agent.step(url)
        except aiohttp.ClientConnectorError:
            await asyncio.sleep(0.02)


async def one_life(settings: Settings, agents: list[Agent], steps: int, seconds: float) -> None:
    """The kill comes `seconds` after the first agent has taken `steps` steps. All of them work until then."""
    url, process = f"http://127.0.0.1:{settings.port}", PROCESSES.Process(target=serve, args=[settings])

    async def first() -> None:
        await work(agents[0], url, steps)
        reached.set()
        await work(agents[0], url, 1000)

    reached = asyncio.Event()
    process.start()
    tasks = [asyncio.create_task(job) for job in (first(), *(work(agent, url, 1000) for agent in agents[1:]))]
    try:
        waiting = [asyncio.create_task(reached.wait()), *tasks]
        await asyncio.wait(waiting, timeout=PATIENCE, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.sleep(seconds)
        for task in filter(asyncio.Task.done, tasks):
            task.result()
        assert reached.is_set(), "the agents made no progress"
        assert process.is_alive(), "the proxy died by itself"
    finally:
        process.kill()
        process.join()
        await asyncio.sleep(0.01)  # for what it had already sent
        for task in tasks:
            task.cancel()
            with suppress(asyncio.CancelledError, aiohttp.ClientError):
                await task


async def one_store(crowd: Crowd, root: Path, kills: int, pick: random.Random) -> Counter[str]:
    settings = Settings(upstream=crowd.url, port=free_port(), store=str(root), window=WINDOW)
    agents = [crowd.agent() for _ in range(AGENTS)]
    for kill in range(kills):
        # The first kill falls about when the store is made, and the tenth after indexing has begun.
        steps, seconds = (0, 0.1) if kill == 0 else (1, 2) if kill == 9 else (pick.randint(1, 3), 0.03)
        await one_life(settings, agents, steps, seconds * pick.random())
        assert not crowd.faults, crowd.faults
        if (root / DATABASE).exists():  # read-only, so that recovery is left to the next proxy
            problems = verify(Store(root, readonly=True), index.is_intact).problems
            assert not problems, problems

    process = PROCESSES.Process(target=serve, args=[settings])
    process.start()
    try:
        await together(*(work(agent, f"http://127.0.0.1:{settings.port}", 1) for agent in agents), seconds=PATIENCE)
    finally:
        process.kill()
        process.join()
    report = verify(Store(root, readonly=True), index.is_intact)
    assert not report.problems, report.problems
    sent = sum(len(agent.history) - 3 for agent in agents)  # not the system message, nor the step still to be sent
    assert (report.checked["conversations"], report.checked["messages"]) == (AGENTS, sent), report.checked
    return Counter(report.checked, kills=kills, requests=sum(agent.requests for agent in agents))


async def run(kills: int, seed: int = 0) -> Counter[str]:
    totals, pick = Counter[str](), random.Random(seed)
    async with gathered(eventful=12) as crowd:
        while left := kills - totals["kills"]:
            with tempfile.TemporaryDirectory() as folder:
                totals += await one_store(crowd, Path(folder) / "store", min(left, KILLS_A_STORE), pick)
            print(f"{totals['kills']} kills", file=sys.stderr)
        return totals + Counter({"views compared": crowd.repeats})


if __name__ == "__main__":
    began = time.monotonic()
    totals = asyncio.run(run(*map(int, sys.argv[1:] or [500])))
    print(", ".join(f"{count:,} {name}" for name, count in totals.items()), f"in {time.monotonic() - began:.0f} s")
