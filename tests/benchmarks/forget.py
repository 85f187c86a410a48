"""`forget`, `prune` and `prune_after` in a busy proxy: `python -m tests.benchmarks.forget [MEGABYTES ...]`.

The store is `big_store`'s, padded to each size with conversations of long, random results. Two clients keep sending
requests, and a third searches. After each removal, every file of the store is read for what should be gone.
"""

import base64
import itertools
import random
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from chapters.conversation.identity import Scope
from chapters.search import index
from chapters.store.database import Store
from tests.benchmarks import big_store
from tests.support.chat import SYSTEM, Harness, log_text, step, user
from tests.support.model import ModelServer
from tests.support.proxy import CHAPTERS, Proxy

MESSAGES = 10_000
TRIES = 3


def pad(store: Store, megabytes: int) -> None:
    pick = random.Random(megabytes)
    while (store.root / "store.db").stat().st_size < megabytes << 20:
        items = [user(f"Fetch the pictures, batch {pick.random()}.")]
        for number in range(50):
            url = f"data:image/png;base64,{base64.b64encode(pick.randbytes(200_000)).decode()}"
            items += [*step(number), user([{"type": "image_url", "image_url": {"url": url}}])]
        big_store.add(store, Scope(store.owner("local"), "padding", "chat"), items, chapter=len(items))
    index.catch_up(store)


def converse(url: str, stop: threading.Event, waits: list[float], failures: list[int]) -> None:
    with Harness(url) as harness:
        while not stop.is_set():
            history = [SYSTEM, user(f"Check the logs, run {time.time_ns()}.")]
            for number in itertools.takewhile(lambda _: not stop.is_set(), range(10)):
                history += step(number, log_text(time.time_ns(), 40))
                began = time.monotonic()
                outcome = harness.ask(history)
                waits.append(time.monotonic() - began)
                failures += [] if outcome.ok else [outcome.status]


def search(proxy: Proxy, stop: threading.Event) -> None:
    with Harness(proxy.url) as browser:
        while not stop.wait(0.5):
            browser.client.get("/chapters/api/search?query=socket", headers=proxy.as_owner).raise_for_status()


def fingerprints(root: Path, conversations: list[str]) -> list[bytes]:
    """The ends of a sample of these conversations' stored messages, as they stand in the database's pages."""
    query = (
        "SELECT substr(body, -24) FROM messages WHERE conversation = ? AND length(body) BETWEEN 600 AND 3000 LIMIT 5"
    )
    with closing(sqlite3.connect(root / "store.db")) as connection:
        return [row[0] for name in conversations for row in connection.execute(query, [name])]


def found(root: Path, marks: list[bytes]) -> int:
    contents = [file.read_bytes() for file in root.glob("store.db*") if file.is_file()]
    return sum(any(mark in content for content in contents) for mark in marks)


@contextmanager
def busy(proxy: Proxy) -> Iterator[tuple[list[float], list[int]]]:
    """The seconds that each request takes, and the statuses of those that fail."""
    stop, waits, failures = threading.Event(), [], []
    threads = [threading.Thread(target=converse, args=[proxy.url, stop, waits, failures]) for _ in range(2)]
    threads.append(threading.Thread(target=search, args=[proxy, stop]))
    for thread in threads:
        thread.start()
    try:
        yield waits, failures
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def described(waits: list[float], failures: list[int]) -> str:
    times = f"median {statistics.median(waits):.2f} s, slowest {max(waits):.2f} s"
    return f"{len(waits)} requests, {times}, {len(failures)} failed"


def measure_commands(root: Path, names: list[str]) -> None:
    commands = [(["forget", name], [name]) for name in names[:TRIES]]
    commands.append((["prune", "--older-than", "0s", "--project", big_store.PROJECTS[3]], names[3::4]))
    commands.append((["prune", "--older-than", "0s", "--project", "padding"], []))
    with ModelServer(window=65_536) as model, Proxy(model.url, root) as proxy, busy(proxy) as (waits, failures):
        time.sleep(5)
        print(f"  before: {described(waits, failures)}")
        for words, gone in commands:
            marks = fingerprints(root, gone)
            before, first, began = found(root, marks), len(waits), time.monotonic()
            subprocess.run([*CHAPTERS, *words, "--store", str(root)], env=proxy.env, check=True, capture_output=True)
            seconds = time.monotonic() - began
            time.sleep(0.5)
            meanwhile = described(waits[first:], failures)
            print(f"  {words[0]} {words[-1]}: {seconds:.1f} s; {meanwhile}; {found(root, marks)} of {before} left")


def measure_setting(root: Path) -> None:
    with closing(sqlite3.connect(root / "store.db")) as connection, connection:
        connection.execute("UPDATE conversations SET updated = 0 WHERE project = 'padding'")
    env = {"CHAPTERS_PRUNE_AFTER": "30d"}
    with ModelServer(window=65_536) as model, Proxy(model.url, root, env=env) as proxy, busy(proxy) as meanwhile:
        began = time.monotonic()
        while "Prun" not in proxy.log():
            time.sleep(0.5)
        assert "Pruned" in proxy.log(), proxy.log()[-2000:]
        print(f"  prune_after: {time.monotonic() - began:.1f} s; {described(*meanwhile)}")


def measure(folder: Path, megabytes: int) -> None:
    root, copy = folder / "store", folder / "copy"
    names = big_store.build(root, MESSAGES)
    pad(Store(root), megabytes)
    shutil.copytree(root, copy)
    print(f"{megabytes} MB")
    measure_setting(copy)
    measure_commands(root, names)
    print(f"  integrity: {[Store(each).one('PRAGMA integrity_check')[0] for each in (root, copy)]}")


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (100, 500)):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder), size)
