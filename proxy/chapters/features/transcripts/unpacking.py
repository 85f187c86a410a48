"""A file's bytes, decompressed and within the limit."""

import gzip
import io
import zlib
from typing import IO

import zstandard

LARGEST = 256 << 20

_GZIP = b"\x1f\x8b"
_OPENING = 40


def bounded(file: IO[bytes] | io.BufferedIOBase) -> bytes:
    data = file.read(LARGEST + 1)
    if len(data) > LARGEST:
        raise ValueError(f"it holds more than the limit of {LARGEST >> 20} MiB")
    return data


def opening(zstandard_data: bytes) -> bytes:
    """The first few bytes that it stands for, or none if it is damaged there."""
    try:
        return zstandard.ZstdDecompressor().stream_reader(zstandard_data).read(_OPENING)
    except zstandard.ZstdError:
        return b""


def unpacked(data: bytes) -> bytes:
    """Undo gzip, or the Zstandard in which Codex keeps old sessions."""
    try:
        if data.startswith(_GZIP):
            return bounded(gzip.GzipFile(fileobj=io.BytesIO(data)))
        if data.startswith(zstandard.FRAME_HEADER):
            return bounded(zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True))
    except (OSError, EOFError, zlib.error, zstandard.ZstdError) as error:
        raise ValueError(f"its compressed data is damaged ({error})") from error
    return data
