"""A request's body, decoded and within bounds. Decompressing is left to a thread, and stops at the limit."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Callable

import zstandard
from starlette.requests import Request

from chapters.errors import ChaptersError

LARGEST_BODY = 128 << 20
_SLOWEST_BODY = 120  # seconds; one that never ends would otherwise keep the proxy from stopping

# Each gives no more than so many bytes.
_DECODERS: dict[str, Callable[[bytes, int], bytes]] = {
    "gzip": lambda data, most: gzip.GzipFile(fileobj=io.BytesIO(data)).read(most),
    "deflate": lambda data, most: zlib.decompressobj().decompress(data, most),
    "zstd": lambda data, most: zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True).read(most),
}


async def read_body(request: Request, largest: int = LARGEST_BODY) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding != "identity" and encoding not in _DECODERS:
        raise ChaptersError(f"A request may be compressed with {', '.join(_DECODERS)}, but not {encoding!r}.", 415)
    if int(request.headers.get("content-length", 0)) > largest:
        raise _too_large(largest)
    try:
        async with asyncio.timeout(_SLOWEST_BODY):
            body = await _receive(request, largest)
        if body and encoding in _DECODERS:
            body = await asyncio.to_thread(_DECODERS[encoding], body, largest + 1)
    except TimeoutError:
        raise ChaptersError(f"The request's body did not arrive within {_SLOWEST_BODY} seconds.", 408) from None
    except (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError):
        raise ChaptersError("The request's body is cut short, or is not in the encoding that it names.") from None
    if len(body) > largest:
        raise _too_large(largest)
    return body


async def _receive(request: Request, largest: int) -> bytes:
    chunks, size = [], 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > largest:
            raise _too_large(largest)
        chunks.append(chunk)
    return b"".join(chunks)


def _too_large(largest: int) -> ChaptersError:
    return ChaptersError(f"The request is larger than the limit of {largest >> 20} MiB.", 413)
