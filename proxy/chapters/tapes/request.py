"""A request as a tape holds it: no headers, no secrets, and nothing that is bound to differ in the next run."""

import json
import re
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache

import httpx

from chapters import codec
from chapters.backends.client import WITHHELD
from chapters.redaction import redact, redact_json

Part = bytes  # one JSON value, encoded in one way only
Fields = Mapping[str, Part | tuple[Part, ...]]

RENDER, TOKENIZE = "/apply-template", "/tokenize"
_OF_THE_SESSION = ("prompt_cache_key", "metadata", "client_metadata", "user", "safety_identifier")
_KEY_HEADER = re.compile("authorization|key|token|secret")
_CONVERSATION = re.compile(r"(?<=This continues conversation )\w+")
_ARTIFACT = re.compile(r"(?:artifact|Stored as) ([0-9a-f]{12})\b")
_STORED_FILE = re.compile(r"(?<= · file ).+?(?=(?:artifacts|chapters)[/\\])\S*[^\s.\]]")
_ENCODER = json.JSONEncoder(separators=(",", ":"), sort_keys=True)


@dataclass(frozen=True)
class TapedRequest:
    """An array among the `fields` is a tuple of its items, so that requests can share them."""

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
        """It changes nothing on the server, so how often it is asked does not matter."""
        return self.method in ("GET", "HEAD") or self.is_count or self.route.endswith(("_tokens", "/detokenize"))

    @property
    def body(self) -> bytes:
        joined = {name: codec.join_array(v) if isinstance(v, tuple) else v for name, v in self.fields.items()}
        return codec.join_object(joined)

    def map(self, change: Callable[[Part], Part]) -> Fields:
        return {name: tuple(map(change, v)) if isinstance(v, tuple) else change(v) for name, v in self.fields.items()}


@dataclass(frozen=True)
class RawRequest:
    """A request as it was sent. `path` is below the server's root, with any query. `keys` are the caller's."""

    method: str
    path: str
    content_type: str
    body: bytes
    keys: tuple[str, ...]

    @classmethod
    def of(cls, request: httpx.Request, root: str) -> "RawRequest":
        path = request.url.raw_path.removeprefix(httpx.URL(root).raw_path.rstrip(b"/")).decode()
        return cls(request.method, path, request.headers.get("content-type", ""), request.content, _keys_of(request))


def taped_form(call: RawRequest) -> TapedRequest:
    keys = call.keys
    try:
        given = codec.split_object(call.body) if call.body else {}
        fields = {name: _field(name, data, keys) for name, data in given.items() if name not in _OF_THE_SESSION}
    except (ValueError, RecursionError):
        fields = {"": _opaque(call, keys)}
    return TapedRequest(call.method, redact(call.path, keys), fields)


def _keys_of(request: httpx.Request) -> tuple[str, ...]:
    """The caller's own keys, which need not look like any. A dummy such as `local` is just a word."""
    headers = httpx.Headers([*request.headers.raw, *request.extensions.get(WITHHELD, ())]).multi_items()
    values = (value.split()[-1:] for name, value in headers if _KEY_HEADER.search(name.lower()))
    return tuple(key for value in values for key in value if len(key) >= 8 and (len(key) > 15 or not key.isalpha()))


def part_of(value: object) -> Part:
    return _ENCODER.encode(value).encode()


def _field(name: str, data: bytes, keys: tuple[str, ...]) -> Part | tuple[Part, ...]:
    if not data.startswith(b"["):
        return _part(data, keys, name)
    items = codec.split_array(data)
    if items and all(item.isdigit() for item in items):  # token ids spell out text that no pattern can see
        return part_of(f"<{len(items)} numbers, check {zlib.crc32(b','.join(items)) & 0xFFFF}>")
    return tuple(_part(item, keys, "") for item in items)


@lru_cache(maxsize=4096)
def _part(data: bytes, keys: tuple[str, ...], name: str) -> Part:
    return part_of(codec.map_strings(redact_json(codec.loads(data), keys, name), _without_names))


def _without_names(text: str) -> str:
    """A conversation's id depends on the store's salt. An artifact's is a hash of text that was never redacted."""
    for artifact in set(_ARTIFACT.findall(text)[:100]):
        text = text.replace(artifact, "<artifact>")
    return _CONVERSATION.sub("<id>", _STORED_FILE.sub("<path>", text))


def _opaque(call: RawRequest, keys: tuple[str, ...]) -> Part:
    """A body that is not a JSON object. A form's boundary is random, so it does not count."""
    boundary = call.content_type.partition("boundary=")[2].strip('"')
    body = call.body.replace(codec.encode(boundary), b"") if boundary else call.body
    return part_of(f"<not JSON, SHA-256 {codec.sha256(codec.encode(redact(body.decode('latin-1'), keys)))}>")
