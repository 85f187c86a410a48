"""Looking at text in any language: its words, its sentences, and whether it is prose."""

import math
import re
from collections.abc import Iterator

from chapters.window import tidy

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # scripts in which each character counts as a word
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+")
_TERM = re.compile(rf"[{_UNSPACED}]{{2}}|[^\W{_UNSPACED}]{{3,}}")
_NAME = re.compile(r"\b(?:\w+(?:[-./#]\w+)+|\w*[\d_]\w+)", re.A)
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+(?![a-z])|(?<=[。！？])")
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.S)
_QUOTED_CODE = re.compile(r"`[^`\n]+`")
_CODE_LINE = re.compile(
    r"[;{}(\[]$|\b(?:do|end)$|^\s*(?://|/?\*\*? |[+@}])|\w\(|[ \w]=[ >=\w\"']|^\S+:\d+[:-]|^\w{7,12} \w+[:(]"
)
_SAMPLE = 12_000  # characters


def words_of(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def terms_of(text: str) -> set[str]:
    """The words and numbers by which one text can be seen to draw on another."""
    return set(_TERM.findall(text.lower()))


def names_in(text: str) -> set[str]:
    """What looks like the name of a file, an issue or a symbol: `SPEC.md`, `412`, `proj-7`."""
    return set(_NAME.findall(text[:_SAMPLE].lower()))


def sentences_of(text: str) -> Iterator[str]:
    """Each line's sentences, without blocks of code."""
    for line in _CODE_BLOCK.sub("", text[:_SAMPLE]).split("\n"):
        yield from filter(None, map(str.strip, _SENTENCE_END.split(line)))


def prose_share(text: str) -> float:
    """How much of a text is lines of words, as opposed to code, paths and figures."""
    lines = [tidy.bare(line).strip() for line in text[:_SAMPLE].split("\n")]
    return sum(len(line) for line in lines if _is_prose(line)) / max(1, sum(map(len, lines)))


def variety(text: str) -> float:
    """Guiraud's index of vocabulary. Writing is above 4 at any length, and a log that repeats itself far below."""
    words = words_of(text[:_SAMPLE])
    return len(set(words)) / math.sqrt(len(words) or 1)


def _is_prose(line: str) -> bool:
    plain = _QUOTED_CODE.sub("code", line)
    words = words_of(plain)
    mostly_letters = sum(map(len, words)) + plain.count(" ") >= 0.75 * len(plain)
    spaced_out = len(words) >= 4 and (plain.count(" ") >= 3 or not plain.isascii())
    return spaced_out and mostly_letters and not _CODE_LINE.search(plain)
