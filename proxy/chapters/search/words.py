"""Text as the search indexes are to read it."""

import re

from chapters import codec
from chapters.search.ranking import UNSPACED

_LINE_END = " \ue000 "  # a word to FTS5, so that no phrase runs from one line into the next
_UNSPACED = re.compile(f"[{UNSPACED}]+")
# What follows each hump of getUserName or HTTPServer, and the number that ends E1234.
_INNER = re.compile(
    r"[A-Z0-9](?:(?<=[a-z0-9][A-Z])|(?<=[A-Z][A-Z])(?=[a-z])|(?<=[A-Za-z][0-9])(?=[0-9]{2}))"
    r"(?=([A-Za-z0-9]{1,40})(?![A-Za-z0-9]))"
)


def spaced(text: str) -> str:
    """Return text for the index. In scripts with no spaces each character is a word, so a run is a phrase."""
    text = codec.printable(text).replace("\0", " ")
    text = text if text.isascii() else _UNSPACED.sub(lambda run: f" {' '.join(run[0])} ", text)
    return text.replace("\n", _LINE_END)


def inner(text: str) -> list[str]:
    """The words that begin inside identifiers."""
    return list(dict.fromkeys(found[0] + found[1] for found in _INNER.finditer(text)))


def scope_word(name: str) -> str:
    """Return the word that stands in the index for an owner or a project, which makes filtering cheap."""
    return f"zq{codec.sha256(name.encode())[:12]}"
