"""A tape on disk, in either form. A file's name decides which form is written, and its content which is read."""

import os
import re
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from chapters.errors import ChaptersError
from chapters.tapes import packed, text
from chapters.tapes.exchange import Exchange

FORMAT = 2
TEXT_SUFFIXES = (".yaml", ".yml")
_HEAD = {"tape": "chapters", "version": FORMAT}
_TEXT_HEAD = re.compile(rb"""^(?:\xef\xbb\xbf)?tape: *["']?chapters\b""", re.MULTILINE)
HEAD_BYTES = 4096
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


def is_tape(data: bytes) -> bool:
    """Whether a file's first bytes are those of a tape."""
    return packed.is_packed(data) or bool(_TEXT_HEAD.search(data[:HEAD_BYTES]))


def read(path: Path) -> list[Exchange]:
    return decode(path, _bytes_of(path))


def decode(path: Path, data: bytes) -> list[Exchange]:
    """The exchanges in a tape's bytes. `path` only names it in errors."""
    decoder, version = _opened(path, data)
    exchanges: list[Exchange] = []
    try:
        for exchange in decoder.exchanges(version):
            exchanges.append(exchange)
    except _MALFORMED as error:
        last = exchanges[-1].number if exchanges else 0
        raise ChaptersError(f"{path} is damaged after exchange {last}: {error}.") from error
    return exchanges


def has_content(path: Path) -> bool:
    return path.is_dir() or (path.exists() and path.stat().st_size > 0)


def convert(source: Path, target: Path) -> Path | None:
    """Write a tape again in the form that the target's name asks for. Returns where a tape that was there is kept."""
    exchanges, writer = read(source), Writer(target)
    kept = writer.start_afresh()
    for exchange in exchanges:
        writer.add(exchange)
    return kept


class Writer:
    """The writer of one tape, which first either starts it afresh or extends it.

    A tape that is replaced is kept in `backups`, or else beside it. No file stays open. The writer is for one thread at
    a time, and of no use after it has raised.
    """

    def __init__(self, path: Path, backups: Path | None = None) -> None:
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise ChaptersError(f"Cannot write the tape {path}: it is read-only, or is not a plain file.")
        if has_content(path):
            _opened(path, _bytes_of(path))  # any other file is never written over
        self.path = path
        self._backups = backups or path.parent
        self._encoder = text.Encoder() if path.suffix in TEXT_SUFFIXES else packed.Encoder()
        self._start = b""  # what the tape held before any exchange was added
        self._written = 0, 0  # the file's number and its size, by which another writer is noticed

    def start_afresh(self) -> Path | None:
        """Begin an empty tape, and return where the old one is kept, if there was one."""
        self._start = self._encoded([])
        return self._replace(self._start, keep=True)

    def extend(self, exchanges: Sequence[Exchange]) -> Path | None:
        """Go on after the tape's `exchanges`. Returns where a version 1 tape is kept, since it becomes version 2."""
        if not has_content(self.path):
            return self.start_afresh()
        old = _bytes_of(self.path)
        self._encoder = packed.Encoder() if packed.is_packed(old) else text.Encoder()
        again = self._encoded(exchanges)
        # Packing again drops a torn last frame. Text stays as it is, with any comments that were added to it.
        self._start = again if packed.is_packed(old) else old + b"\n" * (not old.endswith(b"\n"))
        return self._replace(self._start, keep=_opened(self.path, old)[1] != FORMAT)

    def add(self, exchange: Exchange) -> None:
        data = self._encoder.exchange(exchange)
        try:
            with self.path.open("r+b") as opened:
                if _identity(os.fstat(opened.fileno())) != self._written:
                    raise OSError(0, "another program is writing to it")
                opened.seek(0, os.SEEK_END)
                opened.write(data)
        except OSError as error:
            raise self._cannot_write(error) from error
        self._written = self._written[0], self._written[1] + len(data)

    def rewrite(self, earlier: Sequence[Exchange], added: Sequence[Exchange]) -> None:
        """Put `added` in place of what has been added after the `earlier` exchanges. No copy of that is kept."""
        self._encoder = type(self._encoder)()
        self._encoded(earlier)  # so that the encoder knows what the tape holds
        self._replace(self._start + b"".join(map(self._encoder.exchange, added)), keep=False)

    def _encoded(self, exchanges: Sequence[Exchange]) -> bytes:
        return b"".join([self._encoder.head(_HEAD), *map(self._encoder.exchange, exchanges)])

    def _replace(self, data: bytes, keep: bool) -> Path | None:
        target = self.path.resolve()  # a link stays a link
        draft = target.with_name(f".{target.name}.{os.getpid()}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            kept = self._copy_aside(data) if keep and has_content(target) else None
            draft.write_bytes(data)
            if target.exists():
                draft.chmod(target.stat().st_mode)
            self._written = _identity(draft.replace(target).stat())
        except OSError as error:
            raise self._cannot_write(error) from error
        return kept

    def _copy_aside(self, new: bytes) -> Path | None:
        """Keep the tape under the first free number, as `cp --backup` does."""
        old = self.path.read_bytes()
        if old == new:
            return None
        self._backups.mkdir(parents=True, exist_ok=True)
        names = (self._backups / f"{self.path.name}.~{number}~" for number in count(1))
        backup = next(name for name in names if not name.exists())
        backup.touch(self.path.stat().st_mode | 0o200, exist_ok=False)
        backup.write_bytes(old)
        return backup

    def _cannot_write(self, error: OSError) -> ChaptersError:
        return ChaptersError(f"Cannot write the tape {self.path}: {error.strerror}.")


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_ino, status.st_size


def _bytes_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise ChaptersError(f"Cannot read the tape {path}: {error.strerror}.") from error


def _opened(path: Path, data: bytes) -> tuple[packed.Decoder | text.Decoder, int]:
    """A decoder that has read the head, and the tape's version."""
    decoder = packed.Decoder(data) if packed.is_packed(data) else text.Decoder(data)
    try:
        head = decoder.head()
    except _MALFORMED as error:
        raise ChaptersError(f"{path} is not a tape: {error}.") from error
    if not isinstance(head, dict) or head.get("tape") != _HEAD["tape"]:
        raise ChaptersError(f"{path} is not a tape: it does not begin with `tape: chapters`.")
    version = head.get("version")
    if str(version) not in ("1", str(FORMAT)):
        raise ChaptersError(f"{path} is in tape format {version!r}; this release reads formats 1 and {FORMAT}.")
    if len(head) > len(_HEAD):
        raise ChaptersError(f"{path} needs a line of --- between its version and its first exchange.")
    return decoder, int(str(version))
