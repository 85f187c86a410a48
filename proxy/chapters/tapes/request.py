"""A request as a tape holds it: no headers, and its JSON written in one way only."""

import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from chapters import codec

Part = bytes  # one JSON value, encoded in one way only
Field = Part | tuple[Part, ...]
Fields = Mapping[str, Field]

RENDER, TOKENIZE = "/apply-template", "/tokenize"
NOT_JSON = ""  # the one field of a body that is not a JSON object
_OF_THE_SESSION = ("prompt_cache_key", "metadata", "client_metadata", "user", "safety_identifier")
_KEY_HEADER = re.compile(b"authorization|key|token|secret", re.I)
_LONGEST_TEXT = 1 << 16
_ENCODER = json.JSONEncoder(separators=(",", ":"), sort_keys=True)


@dataclass(frozen=True)
class TapedRequest:
    """A request's method, path and top-level fields. An array is a tuple of its items, which requests can share."""

    method: str
    path: str
    fields: Fields

    @property
    def route(self) -> str:
        return self.path.partition("?")[0]

    @property
    def is_count(self) -> bool:
        return self.route in (RENDER, TOKENIZE)

    @property
    def is_lookup(self) -> bool:
        """Whether it changes nothing on the server, so that how often it is asked does not matter."""
        return self.method in ("GET", "HEAD") or self.is_count or self.route.endswith(("_tokens", "/detokenize"))

    @property
    def body(self) -> bytes:
        joined = {name: codec.join_array(v) if isinstance(v, tuple) else v for name, v in self.fields.items()}
        return codec.join_object(joined)

    def parts(self) -> Iterator[Part]:
        for value in self.fields.values():
            yield from items_of(value)

    def map(self, change: Callable[[Part], Part]) -> Fields:
        return {name: tuple(map(change, v)) if isinstance(v, tuple) else change(v) for name, v in self.fields.items()}


@dataclass(frozen=True)
class RawRequest:
    """A request as it was sent. `path` has any query, and `keys` are what its headers gave as credentials."""

    method: str
    path: str
    content_type: str
    body: bytes
    keys: tuple[str, ...] = ()

    @classmethod
    def of(cls, method: str, path: str, headers: Iterable[tuple[bytes, bytes]], body: bytes) -> "RawRequest":
        content_type, keys = "", []
        for name, value in headers:
            if name.lower() == b"content-type":
                content_type = value.decode("latin-1")
            elif _KEY_HEADER.search(name):
                keys += value.decode(errors="replace").split()[-1:]
        return cls(method, path, content_type, body, tuple(keys))

    @property
    def without_boundary(self) -> bytes:
        """The body, less the random text that separates the parts of a form."""
        boundary = self.content_type.partition("boundary=")[2].strip('"')
        return self.body.replace(codec.encode(boundary), b"") if boundary else self.body


def taped_form(request: RawRequest) -> TapedRequest:
    """The request without what is bound to differ in the next run. Its secrets are still in it."""
    try:
        given = codec.split_object(request.body) if request.body else {}
        fields = {name: _field(data) for name, data in given.items() if name not in _OF_THE_SESSION}
    except (ValueError, RecursionError):
        fields = {NOT_JSON: _text_or_hash(request.without_boundary)}
    return TapedRequest(request.method, request.path, fields)


def part_of(value: object) -> Part:
    return _ENCODER.encode(value).encode()


def items_of(value: Field) -> tuple[Part, ...]:
    return value if isinstance(value, tuple) else (value,)


def _field(data: bytes) -> Field:
    if not data.startswith(b"["):
        return _part(data)
    items = codec.split_array(data)
    if items and all(item.isdigit() for item in items):  # token ids spell out text that no pattern can see
        return part_of(f"<{len(items)} numbers, check {zlib.crc32(b','.join(items)) & 0xFFFF}>")
    return tuple(map(_part, items))


@lru_cache(maxsize=8192)
def _part(data: bytes) -> Part:
    return part_of(codec.loads(data))


def _text_or_hash(body: bytes) -> Part:
    text = body[: _LONGEST_TEXT + 1].decode(errors="replace")
    is_short_text = len(body) <= _LONGEST_TEXT and "\ufffd" not in text
    return part_of(text if is_short_text else f"<not JSON, SHA-256 {codec.sha256(body)}>")
