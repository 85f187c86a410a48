"""The tape on disk: JSON Lines, each line a zstd frame of its own. `docs/tapes.md` has the format.

A line is written whole in one call, so a killed recorder leaves at worst a torn last frame, which readers ignore.
Each value is written once and each array as links to earlier ones, so a resent history adds nothing.
"""

import json
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import zstandard

from chapters import codec
from chapters.codec import Json
from chapters.errors import ChaptersError
from chapters.tapes.answer import Answer
from chapters.tapes.request import Part, TapedRequest, part_of

log = logging.getLogger(__name__)

FORMAT = 1
_HEAD = {"tape": "chapters", "version": FORMAT}
_BLOCK = 1 << 12
_LONGEST_LINE = 1 << 29
_EMPTY = -1  # the array that every other one grows from


@dataclass(frozen=True)
class Exchange:
    """Numbered from 1, in the order that the answers ended."""

    number: int
    time: float
    taped: TapedRequest
    answer: Answer


def read(path: Path) -> list[Exchange]:
    return _Reader(path).exchanges


def is_tape(data: bytes) -> bool:
    return data.startswith(zstandard.FRAME_HEADER)


class _Reader:
    def __init__(self, path: Path) -> None:
        self.parts: list[Part] = []
        self.links: list[tuple[int, int]] = []
        self.exchanges: list[Exchange] = []
        self.size = 0  # of the frames that are whole
        try:
            lines = self._lines(path.read_bytes())
            _check(path, next(lines, None))
            for line in lines:
                self._add(line)
        except OSError as error:
            raise ChaptersError(f"Cannot read the tape {path}: {error.strerror}.") from error
        except (zstandard.ZstdError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            where = f"is damaged after exchange {len(self.exchanges)}" if self.size else "is not a tape"
            raise ChaptersError(f"{path} {where}: {error}.") from error

    def _lines(self, data: bytes) -> Iterator[Any]:
        decompressor, at = zstandard.ZstdDecompressor(), 0
        while at < len(data):
            frame, text = decompressor.decompressobj(), bytearray()
            while not frame.eof:
                if at == len(data):
                    return
                block = data[at : at + _BLOCK]
                text += frame.decompress(block)
                at += len(block) - len(frame.unused_data)
                if len(text) > _LONGEST_LINE:
                    raise ValueError(f"a line is longer than the limit of {_LONGEST_LINE >> 20} MiB")
            self.size = at
            yield from map(json.loads, text.splitlines())

    def _add(self, line: Json) -> None:
        self.parts += map(part_of, line["parts"])
        for before, part in line["links"]:
            if not _EMPTY <= before < len(self.links):
                raise ValueError("an array grows from one that is not there")
            self.links.append((before, part))
        fields = {
            name: self._array(at[0]) if isinstance(at, list) else self.parts[at] for name, at in line["body"].items()
        }
        chunks = [(int(pause), text.encode("utf-8", "surrogateescape")) for pause, text in line["chunks"]]
        answer = Answer(int(line["status"]), line["headers"], int(line["wait"]), chunks, line["end"], line["error"])
        taped = TapedRequest(str(line["method"]), str(line["path"]), fields)
        self.exchanges.append(Exchange(len(self.exchanges) + 1, line["time"], taped, answer))

    def _array(self, link: int) -> tuple[Part, ...]:
        items = []
        while link != _EMPTY:
            link, part = self.links[link]
            items.append(self.parts[part])
        return tuple(reversed(items))


def _check(path: Path, head: object) -> None:
    if not isinstance(head, dict) or head.get("tape") != _HEAD["tape"]:
        raise ChaptersError(f"{path} is not a tape.")
    if head.get("version") != FORMAT:
        raise ChaptersError(f"{path} is in tape format {head.get('version')!r}; this release reads format {FORMAT}.")


class Writer:
    """Adds to a tape, new or not. It is for one thread at a time, and of no use after it has raised."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._compressor = zstandard.ZstdCompressor(level=9, write_checksum=True)
        self._parts: dict[str, int] = {}  # by hash, so that a long recording does not hold all its text
        self._links: dict[tuple[int, int], int] = {}
        self._size = 0
        try:
            if path.exists() and path.stat().st_size:
                self._resume(_Reader(path))
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = path.open("ab")
            self._file.truncate(self._size)
            if not self._size:
                self._write(_HEAD)
        except OSError as error:
            raise ChaptersError(f"Cannot write the tape {path}: {error.strerror}.") from error

    def add(self, time: float, taped: TapedRequest, answer: Answer) -> None:
        parts: list[object] = []
        links: list[tuple[int, int]] = []

        def part(data: Part) -> int:
            if (digest := codec.sha256(data)) not in self._parts:
                self._parts[digest] = len(self._parts)
                parts.append(codec.loads(data))
            return self._parts[digest]

        def array(items: tuple[Part, ...]) -> list[int]:
            at = _EMPTY
            for item in items:
                if (link := (at, part(item))) not in self._links:
                    self._links[link] = len(self._links)
                    links.append(link)
                at = self._links[link]
            return [at]

        body = {name: array(v) if isinstance(v, tuple) else part(v) for name, v in taped.fields.items()}
        chunks = [(pause, data.decode("utf-8", "surrogateescape")) for pause, data in answer.chunks]
        asked = {"time": round(time, 3), "method": taped.method, "path": taped.path, "body": body}
        self._write(asked | {"parts": parts, "links": links} | vars(answer) | {"chunks": chunks})

    def close(self) -> None:
        self._file.close()

    def _resume(self, old: _Reader) -> None:
        self._parts = {codec.sha256(part): number for number, part in enumerate(old.parts)}
        self._links = {link: number for number, link in enumerate(old.links)}
        if (len(self._parts), len(self._links)) != (len(old.parts), len(old.links)):
            raise ChaptersError(f"{self.path} was edited to hold a value twice, so it cannot be extended.")
        self._size = old.size
        log.info("New exchanges will follow the %s that %s holds.", len(old.exchanges), self.path)

    def _write(self, line: Json) -> None:
        if os.fstat(self._file.fileno()).st_size != self._size:
            raise OSError(0, "another program is writing to it")
        self._size += self._file.write(self._compressor.compress(codec.dumps(line) + b"\n"))
        self._file.flush()
