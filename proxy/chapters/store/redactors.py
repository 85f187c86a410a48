"""A redactor that has read a whole conversation, since any message may show a value in another to be a secret."""

import threading
from copy import deepcopy
from dataclasses import dataclass, field

from cachetools import LRUCache

from chapters.redaction import Redactor
from chapters.store import lineage, versions
from chapters.store.database import Store


@dataclass
class _Reader:
    """A redactor, and how far it has read: `length` messages up to the key `tip`, and the versions up to an id."""

    redactor: Redactor = field(default_factory=Redactor)
    length: int = 0
    tip: bytes = b""
    version: int = 0


_READERS: LRUCache[tuple[str, str], _Reader] = LRUCache(512)
_LOCK = threading.Lock()


def of(store: Store, conversation: str) -> Redactor:
    """Return a new redactor that knows a conversation's secrets. Only what has come since the last call is read."""
    with _LOCK:
        reader = deepcopy(_READERS.get((store.salt, conversation))) or _Reader()
    if not store.one("SELECT 1 FROM conversations WHERE (id, tip) = (?, ?)", [conversation, reader.tip]):
        history = lineage.load(store, conversation)
        if reader.tip not in history.keys[reader.length - 1 : reader.length]:  # its id has passed to another path
            reader = _Reader()
        for number in range(reader.length + 1, len(history.keys) + 1):
            reader.redactor.learn(history.as_first_sent(number).document)
        reader.length, reader.tip = len(history.keys), history.tip
    for version, text in versions.added_after(store, conversation, reader.version):
        reader.redactor.learn(text)
        reader.version = version
    with _LOCK:
        _READERS[store.salt, conversation] = reader
    return deepcopy(reader.redactor)
