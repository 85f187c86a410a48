"""JSON and UTF-8 as harnesses really send them: large, mostly seen before, and with lone surrogates.

A harness that cuts a string in the middle of an emoji sends half a surrogate pair. The archive keeps it,
so everything here carries it; only `scrub` removes it, on the way to a server.
"""

import hashlib
import json
import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

import msgspec

Json = dict[str, Any]

DEEPEST = 200  # arrays and objects, one inside another
MOST_VALUES = 2_000_000

_SLICE = 1 << 18  # bytes looked at in one go, which holds up other threads for a few milliseconds at most
_OPENS, _CLOSES = b"\x01", b"\xff"  # 1 and -1, so that their running sum is the depth
_PUNCTUATION = bytes.maketrans(b"[{]}", _OPENS * 2 + _CLOSES * 2), bytes(set(range(256)) - set(b"[]{},"))
_OBJECT = msgspec.json.Decoder(dict[str, msgspec.Raw])
_ARRAY = msgspec.json.Decoder(list[msgspec.Raw])
_ENCODER = json.JSONEncoder(separators=(",", ":"))
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(rb"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)

loads = json.loads


def dumps(value: object) -> bytes:
    return _ENCODER.encode(value).encode()


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def printable(text: str) -> str:
    """The text with each lone surrogate as a question mark, for SQLite columns, terminals and tokenizers."""
    return text.encode("utf-8", "replace").decode()


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def check_shape(*documents: bytes) -> None:
    """Raises ValueError for JSON that would take too much stack or memory to decode, without decoding it."""
    values, short = 0, sum(map(len, documents)) <= MOST_VALUES
    for document in documents:
        if short and document.count(b"[") + document.count(b"{") <= DEEPEST:
            continue
        depth = deepest = 0
        for marks in _punctuation(document):
            values += marks.count(b",") + marks.count(_OPENS)
            if values > MOST_VALUES:
                raise ValueError(f"its JSON has more than the limit of {MOST_VALUES:,} values")
            deepest = max(deepest, max(accumulate(array("b", marks.replace(b",", b"")), initial=depth)))
            depth += marks.count(_OPENS) - marks.count(_CLOSES)
            if depth < 0:
                break
        if deepest > DEEPEST and not depth:  # what is left open is not JSON, as when a model's reply was cut off
            raise ValueError(f"its JSON is nested deeper than the limit of {DEEPEST} levels")


def split_object(data: bytes) -> dict[str, bytes]:
    """A JSON object's values, still encoded, so that what was seen before need not be decoded again."""
    try:
        return {name: bytes(value) for name, value in _OBJECT.decode(data).items()}
    except msgspec.DecodeError:  # msgspec refuses lone surrogates
        return {name: dumps(value) for name, value in _expect(dict, loads(data)).items()}


def split_array(data: bytes) -> list[bytes]:
    try:
        return list(map(bytes, _ARRAY.decode(data)))
    except msgspec.DecodeError:
        return list(map(dumps, _expect(list, loads(data))))


def join_object(fields: Mapping[str, bytes]) -> bytes:
    return b"{%b}" % b",".join(b"%b:%b" % (dumps(name), value) for name, value in fields.items())


def join_array(items: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(items)


def scrub(data: bytes) -> bytes:
    """Encoded JSON with each lone surrogate replaced, since llama.cpp answers one with a 500."""
    if not _SURROGATE.search(data):
        return data
    return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape[1] else escape[0], data)


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A decoded JSON value with `change` applied to each string in it, keys apart."""
    if isinstance(value, dict):
        return {name: map_strings(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _punctuation(data: bytes) -> Iterator[bytes]:
    """The brackets and commas that are not in strings, a slice at a time."""
    in_string, unfinished = 0, b""
    for start in range(0, len(data), _SLICE):
        piece = (unfinished + data[start : start + _SLICE]).replace(b"\\\\", b"").replace(b'\\"', b"")
        parts = piece.split(b'"')
        yield b"".join(parts[in_string::2]).translate(*_PUNCTUATION)
        in_string, unfinished = (in_string + len(parts) - 1) % 2, b"\\" * piece.endswith(b"\\")


def _expect(kind: type, value: Any) -> Any:
    if not isinstance(value, kind):
        raise ValueError(f"expected a JSON {'object' if kind is dict else 'array'}")
    return value
