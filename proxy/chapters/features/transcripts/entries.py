"""The JSON values in a file, each with its place, so that an error can say where it is."""

import codecs
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from chapters.codec import Json
from chapters.dialects.base import expect

T = TypeVar("T")

_DECODER = json.JSONDecoder()
_VISIBLE = re.compile(r"\S")
_GOES_ON = re.compile(r"[,}\]]")


@dataclass(frozen=True, eq=False)
class Entry:
    place: str
    fields: Json

    @contextmanager
    def blamed(self) -> Iterator[Json]:
        """Give the fields, and put the entry's place in any complaint about them."""
        try:
            yield self.fields
        except ValueError as error:
            raise ValueError(f"in {self.place}, {error}") from error


@dataclass(frozen=True)
class Values:
    """Each value with the line on which it begins. A last line that is `unfinished` is not among them."""

    found: list[tuple[int, Any]]
    unfinished: int | None = None

    def entries(self) -> list[Entry]:
        """The file's objects, whether they are on lines or in one array."""
        match self.found:
            case [(_, list(items))]:
                return listed(items)
        return [Entry(f"line {line}", expect(value, dict, f"line {line}")) for line, value in self.found]


class _Broken(Exception):
    """A value that is not JSON. It begins at `start` of the text that was decoded, on the file's `first_line`."""

    def __init__(self, error: json.JSONDecodeError, start: int, first_line: int) -> None:
        self.first_line = first_line
        self._error = error
        self._start = start

    @property
    def is_cut_off(self) -> bool:
        """Whether it is one last line, and good as far as it goes."""
        rest = self._error.doc[self._start :]
        return self._ran_out and rest.startswith("{") and "\n" not in rest

    def cause(self, is_one_of_many: bool) -> str:
        error = self._error
        line = self.first_line + error.doc.count("\n", self._start, error.pos)
        if error.pos == self._start:
            return f"line {line} is not JSON"
        if self._ran_out and not is_one_of_many:
            return f"its JSON breaks off on line {line}"
        begun = f", in the value that begins on line {self.first_line}" * (is_one_of_many and line > self.first_line)
        return f"line {line} is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}{begun}"

    @property
    def _ran_out(self) -> bool:
        error = self._error
        return error.msg.startswith("Unterminated string") or not _GOES_ON.search(error.doc, error.pos)


def values_in(data: bytes) -> Values:
    """Decode JSON, or JSON Lines that may still be being written.

    Lines are decoded one at a time while each holds whole values. As one text, a single emoji would make a log take
    four times its size.
    """
    found: list[tuple[int, Any]] = []
    lines, line = _lines(data), 1
    for text in lines:
        try:
            found += list(_values(text, line))
        except _Broken:
            return _with_rest(found, "".join([text, *lines]), line)
        line += text.count("\n")
    return Values(found)


def listed(items: Sequence[object]) -> list[Entry]:
    return [Entry(f"message {at}", expect(item, dict, f"message {at}")) for at, item in enumerate(items, 1)]


def required(fields: Json, name: str, kind: type[T]) -> T:
    if fields.get(name) is None:
        raise ValueError(f"'{name}' is missing")
    return expect(fields[name], kind, f"'{name}'")


def _lines(data: bytes) -> Iterator[str]:
    # An incremental decoder holds back the half of a character in which a growing file may end.
    decoder = codecs.getincrementaldecoder(json.detect_encoding(data))("surrogatepass")
    for number, line in enumerate(io.BytesIO(data), 1):
        try:
            yield decoder.decode(line)
        except UnicodeDecodeError as error:
            raise ValueError(f"line {number} is not {error.encoding.upper()} text") from error


def _values(text: str, line: int) -> Iterator[tuple[int, Any]]:
    """Each value in a text that begins on that line of the file."""
    start = end = 0
    while visible := _VISIBLE.search(text, end):
        line, start = line + text.count("\n", start, visible.start()), visible.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _Broken(error, start, line) from error
        yield line, value


def _with_rest(found: list[tuple[int, Any]], text: str, line: int) -> Values:
    try:
        for value in _values(text.rstrip(), line):
            found.append(value)
    except _Broken as broken:
        if found and broken.is_cut_off:
            return Values(found, broken.first_line)
        raise ValueError(broken.cause(is_one_of_many=bool(found))) from broken
    return Values(found)
