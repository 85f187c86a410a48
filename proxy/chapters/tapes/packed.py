"""A tape's packed form: JSON Lines, each line a zstd frame of its own. `docs/tapes.md` has the format.

A line is written whole in one call, so a killed recorder leaves at worst a torn last frame, which readers ignore.
Each value is written once and each array as links to earlier ones, so a resent history adds nothing.
"""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
import zstandard

from chapters import codec
from chapters.codec import Json
from chapters.tapes.answer import Answer, End
from chapters.tapes.exchange import Exchange
from chapters.tapes.request import Part, TapedRequest, part_of

_BLOCK = 1 << 12
_LONGEST_LINE = 1 << 29
_EMPTY = -1  # the array that every other one grows from


def is_packed(data: bytes) -> bool:
    return data.startswith(zstandard.FRAME_HEADER)


class Decoder:
    """A reader of one tape: first its `head`, then its `exchanges`."""

    def __init__(self, data: bytes) -> None:
        self._lines = _lines(data)
        self._parts: list[Part] = []
        self._links: list[tuple[int, int]] = []

    def head(self) -> object:
        return next(self._lines, None)

    def exchanges(self, version: int) -> Iterator[Exchange]:
        for number, line in enumerate(self._lines, 1):
            self._parts += map(part_of, line["parts"])
            for before, part in line["links"]:
                if not _EMPTY <= before < len(self._links):
                    raise ValueError("an array grows from one that is not there")
                self._links.append((before, part))
            yield self._exchange(number, line, version == 1 or bool(line.get("v1")))

    def _exchange(self, number: int, line: Json, is_v1: bool = False) -> Exchange:
        body = line["body"].items()
        fields = {name: self._array(at[0]) if isinstance(at, list) else self._parts[at] for name, at in body}
        chunks = [(int(pause), text.encode("utf-8", "surrogateescape")) for pause, text in line["chunks"]]
        headers, end = msgspec.convert([line["headers"], line["end"]], tuple[dict[str, str], End])
        answer = Answer(int(line["status"]), headers, int(line["wait"]), chunks, end, str(line["error"]))
        taped = TapedRequest(str(line["method"]), str(line["path"]), fields)
        server = [self._exchange(place, call) for place, call in enumerate(line.get("server", ()), 1)]
        return Exchange(number, float(line["time"]), taped, answer, server, is_v1)

    def _array(self, link: int) -> tuple[Part, ...]:
        items = []
        while link != _EMPTY:
            link, part = self._links[link]
            items.append(self._parts[part])
        return tuple(reversed(items))


class Encoder:
    """A writer of one tape, which remembers what the tape already holds."""

    def __init__(self) -> None:
        self._compressor = zstandard.ZstdCompressor(level=9, write_checksum=True)
        self._parts: dict[str, int] = {}  # by hash, so that a long recording does not hold all its text
        self._links: dict[tuple[int, int], int] = {}

    def head(self, head: Json) -> bytes:
        return self._frame(head)

    def exchange(self, exchange: Exchange) -> bytes:
        new: dict[str, list[object]] = {"parts": [], "links": []}
        return self._frame(self._line(exchange, new) | new)

    def _frame(self, line: Json) -> bytes:
        return self._compressor.compress(codec.dumps(line) + b"\n")

    def _line(self, exchange: Exchange, new: dict[str, list[object]]) -> Json:
        def part(data: Part) -> int:
            digest = codec.sha256(data)
            if digest not in self._parts:
                self._parts[digest] = len(self._parts)
                new["parts"].append(codec.loads(data))
            return self._parts[digest]

        def array(items: tuple[Part, ...]) -> list[int]:
            at = _EMPTY
            for item in items:
                link = at, part(item)
                if link not in self._links:
                    self._links[link] = len(self._links)
                    new["links"].append(link)
                at = self._links[link]
            return [at]

        taped, answer = exchange.taped, exchange.answer
        body = {name: array(v) if isinstance(v, tuple) else part(v) for name, v in taped.fields.items()}
        chunks = [(pause, data.decode("utf-8", "surrogateescape")) for pause, data in answer.chunks]
        line: Json = {"time": round(exchange.time, 3), "method": taped.method, "path": taped.path, "body": body}
        line |= vars(answer) | {"chunks": chunks}
        if exchange.server:
            line["server"] = [self._line(call, new) for call in exchange.server]
        return line | ({"v1": True} if exchange.is_v1 else {})


def _lines(data: bytes) -> Iterator[Any]:
    decompressor, at = zstandard.ZstdDecompressor(), 0
    while at < len(data):
        frame, text = decompressor.decompressobj(), bytearray()
        while not frame.eof:
            if at == len(data):
                return
            block = data[at : at + _BLOCK]
            try:
                text += frame.decompress(block)
            except zstandard.ZstdError as error:
                raise ValueError(error) from error
            at += len(block) - len(frame.unused_data)
            if len(text) > _LONGEST_LINE:
                raise ValueError(f"a line is longer than the limit of {_LONGEST_LINE >> 20} MiB")
        yield from map(json.loads, text.splitlines())
