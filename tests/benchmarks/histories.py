"""What histories cost: `python -m tests.benchmarks.histories [splice | HABIT...]`.

A habit's client plays 400 short steps through the real proxy, and is measured after 40 and at the end. `splice`
gives the time to take in a request with and without the comparison of raw bytes that saves parsing them.
"""

from __future__ import annotations

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import psutil

from chapters.conversation.identity import Scope
from chapters.dialects import DIALECTS
from chapters.engine import intake
from chapters.store.database import Store
from tests.server.story import START
from tests.support.changing import HABITS, Habit, appending
from tests.support.chat import SYSTEM, TOOLS, Harness, steps
from tests.support.model import ModelServer
from tests.support.proxy import Proxy
from tests.support.store import requests, rows

LENGTHS = 40, 400  # steps
_TIMED = 30  # of the last requests before each length
_TOKENS_A_STEP = 620


def played(habit: Habit) -> Iterator[str]:
    history = [*START[1:], *steps(LENGTHS[-1] + 1, lines=15)]
    with (
        tempfile.TemporaryDirectory() as folder,
        ModelServer(window=8192, strict=False) as model,
        Proxy(model.url, Path(folder) / "store") as proxy,
        Harness(proxy.url, model) as harness,
    ):
        process, began = psutil.Process(proxy.process.pid), 0.0
        for length in range(LENGTHS[-1] + 1):
            outcome = harness.ask([SYSTEM, *habit(history[: 2 * length + 1])], history[2 * length + 1])
            assert outcome.ok, outcome
            model.visits.clear()
            if length + _TIMED in LENGTHS:
                began = sum(process.cpu_times()[:2])
            if length in LENGTHS:
                cpu = (sum(process.cpu_times()[:2]) - began) / _TIMED
                yield f"{length:5} steps: {_stored(proxy.store)}, {cpu * 1000:.1f} ms of CPU a request"


def _stored(store: Path) -> str:
    (database,) = rows(store, "SELECT page_count * page_size AS size FROM pragma_page_count, pragma_page_size")
    size = database["size"] + sum(path.stat().st_size for path in store.glob("[ac]*/*/*"))
    continuations = sum(len(row["continuations"]) for row in requests(store))
    conversations = len(rows(store, "SELECT id FROM conversations"))
    return f"{conversations} in the list, {continuations} continuations, {size / 1e6:.2f} MB"


def splice(tokens: int) -> str:
    length, times = tokens // _TOKENS_A_STEP, {intake._LONG_BODY: [], sys.maxsize: []}
    history = [*START, *steps(length + 30)]
    with tempfile.TemporaryDirectory() as folder:
        intakes = {least: intake.Intake(Store(Path(folder) / str(least))) for least in times}
        for end in range(2 * (length - 30), len(history), 2):
            body = json.dumps({"messages": history[:end], "tools": TOOLS}).encode()
            for least, taking in intakes.items():
                with mock.patch.object(intake, "_LONG_BODY", least):
                    began = time.thread_time()
                    taking.take(DIALECTS["chat"], Scope("owner", "", "chat"), body)
                    times[least].append(time.thread_time() - began)
    spliced, parsed = (statistics.median(each) * 1000 for each in times.values())
    return f"{tokens:,} tokens: {spliced:.2f} ms of CPU with the comparison, {parsed:.2f} ms without (medians)"


if __name__ == "__main__":
    habits = {"appends": appending, **HABITS}
    for name in sys.argv[1:] or ["splice", *habits]:
        for line in map(splice, (32_000, 128_000, 500_000)) if name == "splice" else played(habits[name]):
            print(f"{name:11} {line}", flush=True)
