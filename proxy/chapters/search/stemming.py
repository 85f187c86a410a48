"""The one stemmer: Snowball's for English."""

import re
from functools import lru_cache

from chapters.prefix import shared_length

_SHORTEST_PREFIX = 4  # letters; fewer would be found inside too many other words
_LONGEST_ENDING = 3  # letters; with more, `headings` would find `header`
_LAST_WORD = re.compile(r"(?<![a-z])[a-z]{5,40}$")


@lru_cache(maxsize=4096)
def stem(word: str) -> str:
    """Return the form that a lower-case word shares with its inflections: `retri` for `retry` and `retries`."""
    import snowballstemmer  # type: ignore[import-untyped]  # slow to import, and many runs never search

    return str(snowballstemmer.stemmer("english").stemWord(word))  # a stemmer has state, so threads cannot share one


def search_prefix(word: str) -> str:
    """Return the start that a lower-case word shares with its inflections, to find them all by substring.

    That is `retr` for `retry` and `retries`. Of an identifier such as `max_retries`, only the last word is cut.
    """
    last = _LAST_WORD.search(word)
    if not last:
        return word
    root = stem(last[0]).removesuffix("i")  # which stands for both y and i
    kept = max(shared_length(root, last[0]), len(last[0]) - _LONGEST_ENDING, _SHORTEST_PREFIX)
    return word[: last.start() + kept]
