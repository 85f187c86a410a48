"""Forgetting conversations beside a running proxy, whose requests wait for one short step at a time."""

import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from chapters.features.sharing.state import clear_forgotten
from chapters.search import index
from chapters.store import catalog, erasure, removal, requests
from chapters.store.catalog import Conversation
from chapters.store.database import Store
from chapters.store.locking import give_way
from chapters.store.removal import Removal
from chapters.usage import live

_AT_ONCE = 2 << 20  # bytes that one transaction removes, unless a single tree has more
_QUIET = 60  # seconds without a request, after which a store is taken to be idle
_QUICKLY_COPIED = 8 << 20  # bytes

T = TypeVar("T")


def forget(store: Store, chosen: Sequence[Conversation], idle_since: float | None = None) -> Removal:
    """Remove the conversations, each tree's all or none, and leave their text in no file of the store."""
    is_busy = time.time() - requests.last_time(store) < _QUIET or bool((live.state(store) or {}).get("live"))
    return Forgetting(store, is_busy, idle_since).run(chosen)


@dataclass(frozen=True)
class Forgetting:
    """Unless the store `is_busy`, the steps follow each other at once, and the database gives its free space back.

    With `idle_since`, a conversation is spared if it has come back into use by its turn. `stop` ends the work early.
    """

    store: Store
    is_busy: bool
    idle_since: float | None = None
    stop: threading.Event = field(default_factory=threading.Event)

    def run(self, chosen: Sequence[Conversation]) -> Removal:
        store = self.store
        self._take(index.withdrawing(store, removal.doomed_messages(store, [each.id for each in chosen])))
        done = self._take(map(self._remove, _batches(store, chosen)))
        removed = [name for each in done for name in each.conversations]
        if len(removed) < len(chosen):
            index.clear(store)  # what remains was taken out of it, and only a fresh start indexes old messages
        self._take(index.purging(store))
        if not self.stop.is_set():
            erasure.erase(store, shrink=not self.is_busy or erasure.size_in_use(store) < _QUICKLY_COPIED)
            clear_forgotten(store)
        self._take(index.steps(store))
        inherited = sum((Counter(each.inherited) for each in done), Counter[str]())
        return Removal(removed, sum(each.messages for each in done), dict(inherited))

    def _remove(self, names: list[str]) -> Removal:
        with self.store.transaction():
            if self.idle_since is not None:
                still_idle = {each.id for each in catalog.prunable(self.store, self.idle_since)}
                names = [name for name in names if name in still_idle]
            return removal.remove(self.store, names, index.remove)

    def _take(self, steps: Iterator[T]) -> list[T]:
        """Rest for as long as each step took. A request writes several times, and would wait a step for each."""
        results, began = [], time.monotonic()
        for result in () if self.stop.is_set() else steps:
            results.append(result)
            give_way()
            if self.stop.wait(time.monotonic() - began if self.is_busy else 0):
                break
            began = time.monotonic()
        return results


def _batches(store: Store, chosen: Sequence[Conversation]) -> Iterator[list[str]]:
    """Whole trees, since a branch would inherit the messages of a trunk that went before it."""
    trees = defaultdict(list)
    for each in chosen:
        trees[each.root].append(each)
    batch: list[str] = []
    size = 0
    for tree in trees.values():
        batch += [each.id for each in tree]
        size += sum(removal.size_of(store, each.id) for each in tree)
        if size >= _AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
