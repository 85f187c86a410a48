"""A tokenizer that needs no download: about four bytes a token on prose and code, one token a CJK character."""

from __future__ import annotations

import functools
import re
import zlib
from array import array

START, END = "<|im_start|>", "<|im_end|>\n"
WIDTH = array("I").itemsize
TOKEN = re.compile(
    r"""<\|im_(?:start|end)\|>
      | [ _.]?[A-Za-z]{1,6}
      | [ ]?[0-9]{1,3}
      | [ ]?(?:(?!<\|im_)[!-/:-@\[-`{-~]){1,3}   # punctuation, up to a control token
      | \s{1,8}
      | .""",
    re.VERBOSE,
)


@functools.lru_cache(maxsize=1 << 16)
def _id(token: str) -> int:
    return zlib.crc32(token.encode(errors="surrogatepass")) >> 1


@functools.lru_cache(maxsize=20_000)
def _encode(piece: str) -> bytes:
    return array("I", map(_id, TOKEN.findall(piece))).tobytes()


def encode(text: str) -> bytes:
    """Packed token ids. Splitting where a message starts means that a resent history is tokenized only once."""
    first, *rest = text.split(START)
    return _encode(first) + b"".join(_encode(START + piece) for piece in rest)


def count(text: str) -> int:
    return len(encode(text)) // WIDTH


def truncate(text: str, limit: int) -> str:
    return "".join(TOKEN.findall(text)[:limit])


def pack(ids: list[int]) -> bytes:
    return array("I", ids).tobytes()


def unpack(packed: bytes) -> list[int]:
    return array("I", packed).tolist()


def shared(a: bytes, b: bytes) -> int:
    """How many leading tokens two encodings have in common."""
    low, high = 0, min(len(a), len(b)) // WIDTH
    while low < high:
        middle = (low + high + 1) // 2
        if a[WIDTH * low : WIDTH * middle] == b[WIDTH * low : WIDTH * middle]:
            low = middle
        else:
            high = middle - 1
    return low
