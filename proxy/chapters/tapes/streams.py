"""Redacting an answer. A secret goes even where a stream cut it into a dozen pieces."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import PureWindowsPath
from typing import Any

from chapters import codec
from chapters.dialects import sse
from chapters.prefix import shared_length
from chapters.redaction import Redactor
from chapters.tapes.answer import Answer

Slot = tuple[Any, Any]  # a JSON container, and the place of a string in it

_GROWING = ("content", "text", "response", "thinking")  # where events that have no type stream their text
_POSITIONS = ("index", "output_index", "content_index", "summary_index", "item_id")
_TOKEN_IDS = ("tokens", "token_ids", "prompt_token_ids")
_SPELLINGS = ("logprobs", "prompt_logprobs", "completion_probabilities")
_MEDIA = ("audio/", "image/", "video/")
_DATA = re.compile(rb"^data:[^\r\n]*(?:\r?\ndata:[^\r\n]*)*", re.MULTILINE)


def redacted(answer: Answer, redactor: Redactor, asked_with_secret: bool = False) -> Answer:
    """The answer in units, with markers for its secrets. An event with nothing to hide stays byte for byte.

    Token ids and log probabilities spell a text out, so they go if the answer or its request held a secret.
    """
    answer = answer.in_units()
    if answer.content_type.startswith(_MEDIA):
        return answer
    texts = _contents(answer)
    payloads = list(map(_decoded, texts))
    _redact_together([payload for payload in payloads if payload is not None], redactor, asked_with_secret)

    def rewritten(data: bytes, text: bytes, payload: Any) -> bytes:
        if payload is None:
            return redactor.text(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        if payload == _decoded(text):
            return data
        if answer.is_stream:
            return _DATA.sub(lambda _: b"data: " + codec.dumps(payload), data, count=1)
        return codec.dumps(payload) + b"\n" * data.endswith(b"\n")

    units = zip(answer.chunks, texts, payloads, strict=True)
    return replace(
        answer,
        chunks=[(pause, rewritten(data, text, payload)) for (pause, data), text, payload in units],
        headers={name: redactor.text(value) for name, value in answer.headers.items()},
        error=redactor.text(answer.error),
    )


def strings_in(answer: Answer) -> list[str]:
    """The texts in an answer's JSON, with the pieces of each put together."""
    pieces: defaultdict[object, list[str]] = defaultdict(list)
    for payload in filter(None, map(_decoded, _contents(answer))):
        for place, holder, name in _leaves(payload, ()):
            if isinstance(holder[name], str):
                pieces[place].append(holder[name])
    return list(map("".join, pieces.values()))


def _contents(answer: Answer) -> list[bytes]:
    return [sse.data_of(data) if answer.is_stream else data for _, data in answer.chunks]


def _decoded(data: bytes) -> Any:
    try:
        value = codec.loads(data)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict | list) else None


def _redact_together(payloads: Sequence[Any], redactor: Redactor, found: bool) -> None:
    """Redact in place. Strings at the same place in successive events are one text, as they are for the harness."""
    texts: defaultdict[object, list[Slot]] = defaultdict(list)
    alone: list[Slot] = []
    spellings: list[Slot] = []
    for payload in payloads:
        for place, holder, name in _leaves(payload, ()):
            if not isinstance(holder[name], str):
                spellings.append((holder, name))
            elif name == "model_path":  # its folder names the user
                holder[name] = PureWindowsPath(holder[name]).name
            elif "delta" in place or (name in _GROWING and "type" not in payload):
                texts[place].append((holder, name))
            else:
                alone.append((holder, name))
    for slots in texts.values():
        found |= _redact_pieces(slots, redactor)
    clean = cache(redactor.json)  # each event repeats the id and the model's name
    for holder, name in alone:
        value, holder[name] = holder[name], clean(holder[name], str(name))
        found |= holder[name] != value
    for holder, name in spellings if found else ():
        holder[name] = [] if name in _TOKEN_IDS else None


def _leaves(holder: Any, place: tuple[object, ...]) -> Iterator[tuple[tuple[object, ...], Any, Any]]:
    """Each string and spelling. An item that states its index is placed by that: each event's array starts at 0."""
    if isinstance(holder, dict):
        place += tuple(str(holder[name]) for name in _POSITIONS if name in holder)
        place += (str(holder.get("type")),) if "delta" in holder else ()
    for name, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if name in _SPELLINGS or isinstance(value, str) or (name in _TOKEN_IDS and isinstance(value, list)):
            yield (*place, name), holder, name
        if name not in _SPELLINGS and isinstance(value, dict | list):
            indexed = isinstance(name, int) and isinstance(value, dict) and "index" in value
            yield from _leaves(value, place if indexed else (*place, name))


def _redact_pieces(slots: Sequence[Slot], redactor: Redactor) -> bool:
    """Redact one text in place. What comes before the first secret and after the last stays in its own event."""
    text = "".join(holder[name] for holder, name in slots)
    clean: str = redactor.json(text)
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
