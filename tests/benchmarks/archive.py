"""Times searches, recall and the archive's commands: `python -m tests.benchmarks.archive [STORE]`.

With no STORE it builds one of 10,000 messages and one of 100,000. A STORE must come from `big_store`, and is copied.
"""

from __future__ import annotations

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from chapters.features import searching
from chapters.recall.references import load_past
from chapters.recall.tool import Recall
from chapters.search import index
from chapters.store import catalog
from chapters.store.database import Store
from chapters.window.context import TokenCounter
from tests.benchmarks import big_store
from tests.support.proxy import CHAPTERS

QUERIES = [
    big_store.needle(0),
    "quokka",
    "self",
    "return self",
    "raise ValueError",
    "import os",
    "os path",
    "self return",
    "self return none if",
    "why was the socket timeout changed",
    "nosuchwordanywhere",
]


def timed(label: str, work: Callable[[], object], times: int = 5) -> None:
    seconds = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    print(f"  {label:<56}{statistics.median(seconds) * 1000:>10,.1f} ms", flush=True)


def measure(root: Path) -> None:
    store = Store(root, readonly=True)
    conversations = catalog.conversations(store)
    name, total = conversations[-1].id, sum(each.length for each in conversations)
    print(f"{total:,} messages, database {(root / 'store.db').stat().st_size / 1e6:,.0f} MB; medians")
    for query in QUERIES:
        timed(f"search {query}", partial(searching.search, store, query, 20))
    timed("search return self, in one project", partial(searching.search, store, "return self", 20, "alpha"))
    timed("search /quokka.*0_/", partial(searching.search, store, "/quokka.*0_/", 20), 1)
    recall = Recall(load_past(store, name), TokenCounter(1.0, 1500, {}), 2000)
    for query in QUERIES:
        timed(f"recall {query}", partial(recall.answer, query))
    timed("recall c3", partial(recall.answer, ref="c3"))

    def command(*words: str, times: int = 3) -> None:
        line = [*CHAPTERS, *words, "--store", str(root)]
        run = partial(subprocess.run, line, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        timed(f"chapters {' '.join(words)}".replace(name, "ID"), run, times)

    command("list", "--help")
    command("list")
    command("show", name)
    command("show", f"{name}/m41")
    command("search", "raise ValueError")
    command("export", name)
    command("prune", "--older-than", "0s", "--dry-run")
    command("verify", times=1)
    command("forget", name, times=1)
    writable = Store(root)
    index.clear(writable)
    timed("building the index", partial(index.catch_up, writable), 1)
    command("prune", "--older-than", "0s", times=1)


def main() -> None:
    for source in sys.argv[1:] or (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder) / "store"
            if isinstance(source, int):
                big_store.build(root, source)
            else:
                shutil.copytree(source, root)
            measure(root)


if __name__ == "__main__":
    main()
