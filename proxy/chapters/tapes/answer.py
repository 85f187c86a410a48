"""A server's answer as a tape holds it. A secret is redacted even where a stream cut it into a dozen pieces."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Any, Literal

from chapters import codec
from chapters.dialects import sse
from chapters.prefix import shared_length
from chapters.redaction import redact, redact_json

Chunk = tuple[int, bytes]  # with the milliseconds since the one before
Slot = tuple[Any, Any]  # a JSON container, and the place of a string in it
End = Literal["complete", "hung_up", "failed"]

KEPT_HEADERS = ("content-type", "retry-after")
_GROWING = ("content", "text", "response", "thinking")  # where events that have no type stream their text
_POSITIONS = ("index", "output_index", "content_index", "summary_index", "item_id")
_TOKEN_IDS = ("tokens", "token_ids", "prompt_token_ids")
_SPELLINGS = ("logprobs", "prompt_logprobs", "completion_probabilities")
_DATA = re.compile(rb"^data:.*(?:\ndata:.*)*", re.MULTILINE)


@dataclass(frozen=True)
class Answer:
    """`wait` is the milliseconds until the headers. `status` is 0 if none came, and `error` says why it failed."""

    status: int = 0
    headers: dict[str, str] = field(default_factory=dict)
    wait: int = 0
    chunks: Sequence[Chunk] = ()
    end: End = "complete"
    error: str = ""

    @property
    def body(self) -> bytes:
        return b"".join(data for _, data in self.chunks)

    @property
    def milliseconds(self) -> int:
        return self.wait + sum(pause for pause, _ in self.chunks)


def redacted(chunks: Sequence[Chunk], content_type: str, keys: Collection[str]) -> list[Chunk]:
    """One chunk for each event, or one for a whole body. An event with nothing to hide stays byte for byte."""
    is_stream = content_type.startswith("text/event-stream")
    units = list(_events(chunks)) if is_stream else _lines(chunks, "ndjson" in content_type)
    texts = [sse.data_of(data) if is_stream else data for _, data in units]
    payloads = list(map(_decoded, texts))
    _redact_together([payload for payload in payloads if payload is not None], keys)

    def rewritten(data: bytes, text: bytes, payload: Any) -> bytes:
        if payload is None:
            return redact(data.decode("latin-1"), keys).encode("latin-1")
        if payload == _decoded(text):
            return data
        if is_stream:
            return _DATA.sub(lambda _: b"data: " + codec.dumps(payload), data, count=1)
        return codec.dumps(payload) + b"\n" * data.endswith(b"\n")

    return [(pause, rewritten(data, *rest)) for (pause, data), *rest in zip(units, texts, payloads, strict=True)]


def _events(chunks: Sequence[Chunk]) -> Iterator[Chunk]:
    splitter, waited = sse.Splitter(), 0
    for pause, data in chunks:
        waited += pause
        for event in splitter.feed(data):
            yield waited, event
            waited = 0


def _lines(chunks: Sequence[Chunk], split: bool) -> list[Chunk]:
    body, took = b"".join(data for _, data in chunks), sum(pause for pause, _ in chunks)
    lines = body.splitlines(keepends=True) if split else [body]
    return [(took // len(lines), line) for line in lines if line]


def _decoded(data: bytes) -> Any:
    try:
        value = codec.loads(data)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def _redact_together(payloads: Sequence[Any], keys: Collection[str]) -> None:
    """In place. Strings at the same place in successive events are one text, as they will be for the harness."""
    alone = lru_cache(maxsize=None)(lambda text, name: redact_json(text, keys, name))
    texts: defaultdict[object, list[Slot]] = defaultdict(list)
    spellings: list[Slot] = []
    found = False
    for payload in payloads:
        for place, holder, name in _leaves(payload, ()):
            value = holder[name]
            if name in _TOKEN_IDS and isinstance(value, list):
                holder[name] = []
            elif name in _SPELLINGS:
                spellings.append((holder, name))
            elif name == "model_path":  # its folder names the user
                holder[name] = PureWindowsPath(value).name
            elif "delta" in place or (name in _GROWING and "type" not in payload):
                texts[place].append((holder, name))
            else:
                holder[name] = alone(value, str(name))
                found |= holder[name] != value
    for slots in texts.values():
        found |= _redact_pieces(slots, keys)
    for holder, name in spellings if found else ():
        holder[name] = None


def _leaves(holder: Any, place: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], Any, Any]]:
    """An item that states its own index is placed by that, since each event's array starts again at 0."""
    if isinstance(holder, dict):
        place += tuple(str(holder[name]) for name in _POSITIONS if name in holder)
        place += (str(holder.get("type")),) if "delta" in holder else ()
    for name, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        is_ids = name in _TOKEN_IDS and isinstance(value, list) and all(isinstance(item, int) for item in value)
        if is_ids or name in _SPELLINGS or isinstance(value, str):
            yield (*place, name), holder, name
        elif isinstance(value, dict | list):
            indexed = isinstance(name, int) and isinstance(value, dict) and "index" in value
            yield from _leaves(value, place if indexed else (*place, name))


def _redact_pieces(slots: Sequence[Slot], keys: Collection[str]) -> bool:
    """What comes before the first secret and after the last stays in its own event."""
    text = "".join(holder[name] for holder, name in slots)
    clean: str = redact_json(text, keys)
    if clean == text:
        return False
    start = shared_length(text, clean)
    end = len(text) - shared_length(text[start:][::-1], clean[start:][::-1])
    growth, read, written = len(clean) - len(text), 0, 0
    for holder, name in slots:
        read += len(holder[name])
        upto = read if read <= start and read < len(text) else max(read, end) + growth
        holder[name], written = clean[written:upto], upto
    return True
