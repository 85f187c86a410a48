"""Forgetting conversations beside a running proxy, whose requests wait for one short step at a time."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from chapters.features.sharing.state import clear_forgotten
from chapters.search import index
from chapters.store import erasure, removal, requests
from chapters.store.catalog import Conversation
from chapters.store.database import Store
from chapters.store.locking import give_way
from chapters.store.removal import Removal
from chapters.usage import live

_AT_ONCE = 2 << 20  # bytes that one transaction removes, unless a single tree has more
_QUIET = 60  # seconds without a request, after which a store is taken to be idle
_QUICKLY_COPIED = 8 << 20  # bytes


def forget(store: Store, chosen: Sequence[Conversation]) -> Removal:
    """Remove the conversations, each tree's all or none, and leave their text in no file of the store.

    The database gives its free space back, unless that would hold requests up.
    """
    is_busy = _is_busy(store)
    for _ in index.withdrawing(store, removal.doomed_messages(store, [each.id for each in chosen])):
        give_way()
    messages, inherited = 0, Counter[str]()
    for names in _batches(store, chosen):
        removed = removal.remove(store, names, index.remove)
        messages += removed.messages
        inherited.update(removed.inherited)
        give_way()
    for _ in index.purging(store):
        give_way()
    erasure.erase(store, shrink=not is_busy or erasure.size_in_use(store) < _QUICKLY_COPIED)
    clear_forgotten(store)
    for _ in index.steps(store):
        give_way()
    return Removal([each.id for each in chosen], messages, dict(inherited))


def _is_busy(store: Store) -> bool:
    return time.time() - requests.last_time(store) < _QUIET or bool((live.state(store) or {}).get("live"))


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
