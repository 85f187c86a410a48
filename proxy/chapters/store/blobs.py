"""Content that is stored once, however often it is sent."""

import base64
import re
import sqlite3
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import zstandard

from chapters import codec
from chapters.store.database import Store

_LONG = 8192  # characters from which a string gets a blob of its own
_DATA_URL = re.compile(r"data:.{0,200}?;base64,")
_BARE_BASE64 = (["data"], ["source"])  # the last step of the path at which an API or a view has it without a URL


class _ThreadState(threading.local):
    """Each thread's compressor. Making one takes longer than compressing a message, and one cannot be shared."""

    def __init__(self) -> None:
        # SQLite has no checksums, and without one an altered byte would often decompress to other text.
        self.compressor = zstandard.ZstdCompressor(write_checksum=True)


_THREAD = _ThreadState()


@dataclass(frozen=True)
class Packed:
    """A JSON value, compressed ahead of the transaction that stores it so that other writers need not wait."""

    body: bytes
    blobs: dict[str, bytes] = field(default_factory=dict)

    def save(self, connection: sqlite3.Connection) -> tuple[str, bytes]:
        """Store the blobs, and return the two columns that lead back to the value."""
        connection.executemany("INSERT OR IGNORE INTO blobs VALUES (?, ?)", self.blobs.items())
        return codec.dumps(list(self.blobs)).decode(), self.body


def pack(encoded: bytes) -> Packed:
    """Compress JSON as `[value, [[path, sha], ...]]`, with each long string taken out of the value at `path`.

    A place with a third member holds base64, and that member is the text before it. Its blob is the decoded bytes,
    which is what an artifact's is too, so an image is stored once.
    """
    if len(encoded) < _LONG:
        return Packed(_compress(b"[%b,[]]" % encoded))
    blobs: dict[str, bytes] = {}
    places: list[list[Any]] = []

    def hoist(value: Any, path: list[Any]) -> Any:
        if isinstance(value, dict):
            return {name: hoist(item, [*path, name]) for name, item in value.items()}
        if isinstance(value, list):
            return [hoist(item, [*path, index]) for index, item in enumerate(value)]
        if not isinstance(value, str) or len(value) < _LONG:
            return value
        encoded_file = _as_file(value, path)
        data = encoded_file[1] if encoded_file else codec.encode(value)
        sha = codec.sha256(data)
        places.append([path, sha, encoded_file[0]] if encoded_file else [path, sha])
        blobs[sha] = blobs.get(sha) or _compress(data)
        return None

    value = hoist(codec.loads(encoded), [])
    return Packed(_compress(codec.dumps([value, places])), blobs)


def unpack(store: Store, body: bytes) -> Any:
    value, places = codec.loads(_decompress(store, body))
    for (*path, last), sha, *prefix in places:
        holder = value
        for step in path:
            holder = holder[step]
        data = get(store, sha)
        holder[last] = prefix[0] + base64.b64encode(data).decode() if prefix else codec.decode(data)
    return value


def put(store: Store, data: bytes, sha: str) -> None:
    if not store.one("SELECT 1 FROM blobs WHERE sha = ?", [sha]):
        compressed = _compress(data)
        with store.transaction() as connection:
            connection.execute("INSERT OR IGNORE INTO blobs VALUES (?, ?)", [sha, compressed])


def get(store: Store, sha: str) -> bytes:
    row = store.one("SELECT data FROM blobs WHERE sha = ?", [sha])
    data = _decompress(store, row[0]) if row else None
    if data is None or codec.sha256(data) != sha:
        raise store.damaged(f"blob {sha[:12]} is missing or altered")
    return data


def _as_file(text: str, path: list[Any]) -> tuple[str, bytes] | None:
    """The text before a file's base64, and its bytes. None unless encoding those would give the very same text."""
    url = _DATA_URL.match(text)
    if url or path[-1:] in _BARE_BASE64:
        prefix = url[0] if url else ""
        with suppress(ValueError):
            data = base64.b64decode(text[len(prefix) :])
            if base64.b64encode(data).decode() == text[len(prefix) :]:
                return prefix, data
    return None


def _compress(data: bytes) -> bytes:
    return _THREAD.compressor.compress(data)


def _decompress(store: Store, data: bytes) -> bytes:
    try:
        return zstandard.decompress(data)
    except zstandard.ZstdError as error:
        raise store.damaged(str(error)) from error
