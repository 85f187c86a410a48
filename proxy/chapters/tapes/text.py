"""A tape's plain-text form: YAML, with a document for each exchange. `docs/tapes.md` has the format.

What an earlier request already had is written as a reference to it, so each exchange shows only what is new.
"""

import re
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Annotated, Any

import msgspec

from chapters import codec
from chapters.codec import Json
from chapters.tapes import entries, json_yaml
from chapters.tapes.answer import Answer, End
from chapters.tapes.exchange import Exchange
from chapters.tapes.json_yaml import OneLine, Same
from chapters.tapes.request import Field, Fields, Part, TapedRequest, items_of, part_of

_WHOLE = re.compile(r"as in exchange (\d+)")
_FIRST = re.compile(r"first (\d+) of exchange (\d+)")
_SHORTEST_SHARED = 120  # bytes; less than that is easier to read where it stands
_LEADING = ("role", "type", "name", "id", "tool_call_id")  # members that say what the rest is


class _Timing(msgspec.Struct, forbid_unknown_fields=True):
    time: float = 0
    wait: int = 0
    pauses: str | int = ""


class _Document(msgspec.Struct, forbid_unknown_fields=True):
    request: Annotated[str, msgspec.Meta(pattern=r"^[A-Z-]+ /")]
    status: Annotated[int, msgspec.Meta(ge=0, le=999)]
    exchange: int = 0
    body: dict[str, Any] = {}
    headers: dict[str, str] = {}
    reply: list[entries.Entry] = []
    end: End = "complete"
    error: str = ""
    timing: _Timing = msgspec.field(default_factory=_Timing)
    server: "list[_Document]" = []
    v1: bool = False


class Decoder:
    """A reader of one tape: first its `head`, then its `exchanges`."""

    def __init__(self, data: bytes) -> None:
        self._documents = json_yaml.load_all(data)
        self._bodies: dict[int, Fields] = {}

    def head(self) -> object:
        return next(self._documents, None)

    def exchanges(self, version: int) -> Iterator[Exchange]:
        for value in self._documents:
            document = msgspec.convert(value, _Document)
            if not document.exchange or document.exchange in self._bodies:
                raise ValueError("each exchange needs a number of its own")
            yield self._exchange(document.exchange, document)

    def _exchange(self, number: int, document: _Document) -> Exchange:
        method, _, path = document.request.partition(" ")
        fields = {name: self._field(name, value) for name, value in document.body.items()}
        if document.exchange:
            self._bodies[number] = fields
        pauses = chain(map(int, entries.unpacked(document.timing.pauses)), repeat(0))
        chunks = [(next(pauses), data) for entry in document.reply for data in entry.chunks()]
        answer = Answer(document.status, document.headers, document.timing.wait, chunks, document.end, document.error)
        server = [self._exchange(place, call) for place, call in enumerate(document.server, 1)]
        return Exchange(number, document.timing.time, TapedRequest(method, path, fields), answer, server, document.v1)

    def _field(self, name: str, value: object) -> Field:
        if isinstance(value, Same):
            return self._earlier(name, value)
        if not isinstance(value, list):
            return part_of(value)
        items = (items_of(self._earlier(name, item)) if isinstance(item, Same) else [part_of(item)] for item in value)
        return tuple(chain.from_iterable(items))

    def _earlier(self, name: str, same: Same) -> Field:
        whole, first = _WHOLE.fullmatch(same.words), _FIRST.fullmatch(same.words)
        number = int(whole[1]) if whole else int(first[2]) if first else 0
        value = self._bodies.get(number, {}).get(name)
        if value is None or (first and not (isinstance(value, tuple) and int(first[1]) <= len(value))):
            raise ValueError(f"'!same {same.words}' under {name} refers to nothing that comes before it")
        return value[: int(first[1])] if first else value


class Encoder:
    """A writer of one tape, which remembers what the tape already holds."""

    def __init__(self) -> None:
        # From the hash of a field's name and its first items, to the exchange that first had them and its length.
        self._seen: dict[str, tuple[int, int]] = {}

    def head(self, head: Json) -> bytes:
        return json_yaml.dump(head)

    def exchange(self, exchange: Exchange) -> bytes:
        document = {"exchange": exchange.number} | self._document(exchange)
        for name, value in exchange.taped.fields.items():
            for digest in _digests(name, value):
                self._seen.setdefault(digest, (exchange.number, len(items_of(value))))
        if exchange.server:
            document["server"] = [OneLine(self._document(call)) for call in exchange.server]
        return b"---\n" + json_yaml.dump(document)

    def _document(self, exchange: Exchange) -> Json:
        taped, answer = exchange.taped, exchange.answer
        pauses = entries.packed(pause for pause, _ in answer.chunks)
        document = {
            "v1": exchange.is_v1,
            "request": f"{taped.method} {taped.path}",
            "body": {name: self._field(name, value) for name, value in taped.fields.items()},
            "status": answer.status,
            "headers": answer.headers and OneLine(answer.headers),
            "reply": entries.entries_of([data for _, data in answer.chunks]),
            "end": "" if answer.end == "complete" else answer.end,
            "error": answer.error,
            "timing": OneLine({"time": round(exchange.time, 3), "wait": answer.wait, "pauses": pauses}),
        }
        return {name: value for name, value in document.items() if value or name == "status"}

    def _field(self, name: str, value: Field) -> object:
        items = items_of(value)
        known = [self._seen[digest] for digest in _digests(name, value) if digest in self._seen]
        shared = len(known) if sum(map(len, items[: len(known)])) >= _SHORTEST_SHARED else 0
        if shared and shared == len(items) == known[-1][1]:
            return Same(f"as in exchange {known[-1][0]}")
        reference = [Same(f"first {shared} of exchange {known[-1][0]}")] if shared else []
        return [*reference, *map(_readable, items[shared:])] if isinstance(value, tuple) else _readable(value)


def _digests(name: str, value: Field) -> Iterator[str]:
    digest = f"{isinstance(value, tuple)} {name}"
    for item in items_of(value):
        digest = codec.sha256(codec.encode(digest) + item)
        yield digest


def _readable(part: Part) -> object:
    def ordered(members: Json) -> Json:
        return {name: members[name] for name in _LEADING if name in members} | members

    return codec.loads(part, object_hook=ordered)
