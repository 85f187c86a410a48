"""Search and sync in a large project: `python -m tests.benchmarks.project DIR [CHAPTERS]`.

One store holds the chapters, and a second pulls them all from a git HTTP server on loopback. DIR is kept, so a second
run skips the building. Syncs are timed as the whole `chapters sync` command, and searches inside one process.
It exits with 1 if a median is over its target.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from chapters.conversation.identity import Scope
from chapters.search import index, results
from tests.benchmarks.big_store import add, needle, transcript
from tests.features.support import PROJECT, TOKEN, GitServer, Machine, bare
from tests.support.chat import user
from tests.support.proxy import CHAPTERS

EACH, MESSAGES = 25, 10  # chapters in a conversation, and messages in a chapter
SEARCH, SYNC = 0.1, 2  # the targets, in seconds
QUERIES = (needle(1), "return self", "socket timeout error", "how is the event loop closed", "Part 7", "zzyzx")


def main(root: Path, chapters: int) -> bool:
    root.mkdir(parents=True, exist_ok=True)
    os.environ |= {"HOME": str(root), "XDG_CONFIG_HOME": str(root / "config"), "no_proxy": "127.0.0.1"}
    here, there = Machine(root / "here"), Machine(root / "there")
    scope = Scope(here.store.owner("local"), PROJECT, "chat")
    for number in range(here.store.one("SELECT count(*) FROM chapters")[0] // EACH, chapters // EACH):
        add(here.store, scope, transcript(number, EACH * MESSAGES + 1), MESSAGES)
    index.catch_up(here.store)
    print(f"{here.store.one('SELECT count(*) FROM chapters')[0]:,} chapters")

    server = GitServer(bare(root / "shared.git")).start()
    for machine in (here, there):
        machine.join(server.url, TOKEN, keys=("local",))
        report(f"first sync of {machine.store.root.name}", [seconds(partial(sync, machine))])
    pushes, pulls = [], []
    for _ in range(5):
        add(here.store, scope, transcript(time.time_ns(), MESSAGES + 1), MESSAGES)
        pushes.append(seconds(partial(sync, here)))
        pulls.append(seconds(partial(sync, there)))
    assert there.state.pulled == here.store.one("SELECT count(*) FROM chapters")[0]
    met = [report("push one new chapter", pushes) < SYNC, report("pull one new chapter", pulls) < SYNC]
    server.stop()

    for label, machine in (("own", here), ("pulled", there)):
        asker = machine.hold([user("Hello.")])
        assert results.search(machine.store, needle(1), 20, PROJECT)
        for query in QUERIES:
            search = partial(results.search, machine.store, query, 20, PROJECT)
            for what, action in (("search", search), ("recall", partial(machine.recall, asker, query=query))):
                met.append(report(f"{what} {label}: {query}", [seconds(action) for _ in range(7)]) < SEARCH)
    return all(met)


def sync(machine: Machine) -> None:
    subprocess.run([*CHAPTERS, "sync", "--store", machine.store.root], check=True, stdout=subprocess.DEVNULL)


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def report(what: str, times: list[float]) -> float:
    median = statistics.median(times)
    print(f"{what:<50} median {median * 1000:>9,.0f} ms, worst {max(times) * 1000:>9,.0f} ms", flush=True)
    return median


if __name__ == "__main__":
    if not main(Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 10_000):
        sys.exit(f"A search took over {SEARCH} s, or a sync over {SYNC} s.")
