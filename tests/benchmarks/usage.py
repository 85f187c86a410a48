"""Times the ledger, the dashboard's routes and the commands: `python -m tests.benchmarks.usage [MESSAGES...]`.

Each store has a request for every second message, and one conversation that holds a tenth of all its messages.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path

import httpx

from chapters.conversation.identity import History, Scope
from chapters.conversation.message import PromptHeader
from chapters.dialects.base import Prompt, Round, Usage
from chapters.search import index
from chapters.store import catalog, lineage
from chapters.store.database import Store
from chapters.store.views import Views
from chapters.usage import report
from chapters.usage.ledger import Ledger
from chapters.usage.miss import Cause, Miss
from chapters.usage.record import Record, Sent
from chapters.usage.trace import PARTS
from chapters.window.view import Entry, View
from tests.benchmarks import big_store
from tests.benchmarks.archive import timed
from tests.support.model import ModelServer
from tests.support.proxy import CHAPTERS, Proxy

IN_VIEW = 100  # messages


def add_requests(store: Store, history: History) -> int:
    """Returns the id of the last, which has a view."""
    length = len(history.keys)
    entries = tuple(map(Entry, range(length - IN_VIEW + 1, length + 1)))
    view = Views(store).save(history, history.tip, "plain:local", View(PromptHeader(), entries, length))
    usual = report.RequestStats(
        time=time.time(), conversation=history.conversation, length=0, view=view.id, window=32768
    )
    counts = {"prompt": 16000, "cached": 15000, "all_prompt": 16000, "all_cached": 15000}
    with store.transaction():
        for number in range(1, length, 2):
            misses = [Miss(Cause.EVICTED, 9000, 90.0, "another conversation took the slot")] * (number % 50 == 1)
            report.save(store, replace(usual, length=number, parts=dict.fromkeys(PARTS, 2000), misses=misses, **counts))
    return store.one("SELECT max(id) FROM requests")[0]


def time_ledger(store: Store, history: History) -> None:
    """A conversation that grows by a step at each request, with no miss."""
    ledger, header, entries = Ledger(store), PromptHeader(), tuple(map(Entry, range(1, 1000)))
    records = []
    for length in range(IN_VIEW - 1, 3 * IN_VIEW, 2):
        part = replace(history, messages=history.messages[:length], keys=history.keys[:length])
        answer = Round(usage=Usage(length * 200, length * 200 - 400, 50), complete=True)
        sent = Sent(Prompt(header, part.messages), View(header, entries[:length]), 0, answer)
        records.append(Record(part, "benchmark", time.monotonic(), sent=[sent]))
    assert all(message.weight for message in history.messages[: 3 * IN_VIEW])  # as the meter has done by then
    numbers = count()
    timed(
        "Ledger.close, with 100 to 300 messages in view",
        lambda: ledger.close(records[next(numbers)], 200),
        len(records),
    )


def measure(root: Path, messages: int) -> None:
    usual = big_store.build(root, messages * 9 // 10, indexed=False)[0]
    store = Store(root)
    long = big_store.add(store, Scope(store.owner("local"), "", "chat"), big_store.transcript(-1, messages // 10))
    index.catch_up(store)
    last = {each.id: add_requests(store, lineage.load(store, each.id)) for each in catalog.conversations(store)}
    print(f"{messages:,} messages; medians")
    time_ledger(store, lineage.load(store, usual))

    with ModelServer() as model, Proxy(model.url, root) as proxy, httpx.Client(trust_env=False, timeout=120) as client:

        def get(path: str) -> None:
            client.get(proxy.url + path, headers=proxy.as_owner).raise_for_status()

        for path in ("/metrics", "/chapters/state.json", "/chapters/", "/chapters/api/conversations"):
            timed(path, partial(get, path))
        timed("search?query=raise ValueError", partial(get, "/chapters/api/search?query=raise ValueError"))
        for name, length in ((usual, 1000), (long.conversation, messages // 10)):
            routes = "conversations/ID", "conversations/ID/contents", "conversations/ID/text?ref=c3", "requests/N/view"
            for route in (*routes, "search?conversation=ID&query=socket"):
                path = route.replace("ID", name).replace("/N/", f"/{last[name]}/")
                timed(f"{route}, of {length:,}", partial(get, f"/chapters/api/{path}"), 3)
        for words in (["status"], ["stats"], ["stats", usual]):
            timed(f"chapters {' '.join(words)}".replace(usual, "ID"), partial(first_line, root, *words), 3)
        timed("chapters watch, to its first line", partial(first_line, root, "watch"), 3)


def first_line(root: Path, *words: str) -> None:
    with subprocess.Popen([*CHAPTERS, *words, "--store", str(root)], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.kill()


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or (10_000, 100_000)):
        with tempfile.TemporaryDirectory() as folder:
            measure(Path(folder) / "store", size)
