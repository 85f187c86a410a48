"""Input for property tests, and the one way in which they are run: seeded, and as long as `FUZZ_EXAMPLES` says."""

import functools
import os
from collections import Counter

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

TRIED: Counter[str] = Counter()  # inputs, by the file of the test


def fuzzed(**strategies):
    def decorate(test):
        @functools.wraps(test)
        def counted(*arguments, **named):
            TRIED[test.__module__] += 1
            test(*arguments, **named)

        examples = int(os.environ.get("FUZZ_EXAMPLES", "40"))
        seeded = settings(
            max_examples=examples, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
        )
        return seeded(given(**strategies)(counted))

    return decorate


def as_json_reads_it(text: str) -> str:
    """Two halves of a surrogate pair that meet are one character on the wire."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.sampled_from('\0\n\r\x1b\ud83d\udc00\\"')).map(
    as_json_reads_it
)


def made_of(*words: str, gap: str = "", most: int = 12) -> st.SearchStrategy[str]:
    """Text that is mostly a parser's own words, since random characters seldom get past its first test."""
    known = st.sampled_from(words)
    piece = st.integers(0, 7).flatmap(lambda roll: ANY_TEXT if roll == 7 else known)
    return st.lists(piece, max_size=most).map(gap.join).map(as_json_reads_it)


def json_of(*words: str) -> st.SearchStrategy[object]:
    """Any JSON value, with `words` among its names and strings."""
    text = st.sampled_from(words) | ANY_TEXT if words else ANY_TEXT
    leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | text
    return st.recursive(
        leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3), max_leaves=6
    )


@st.composite
def spoiled(draw, value, junk):
    """A JSON value with one part of it, at any depth, removed or replaced by `junk`."""

    def places(part, path):
        members = part.items() if isinstance(part, dict) else enumerate(part) if isinstance(part, list) else ()
        return [found for name, member in members for found in [(*path, name), *places(member, (*path, name))]]

    def changed(part, name, *deeper):
        part = part.copy()
        if deeper:
            part[name] = changed(part[name], *deeper)
        elif draw(st.integers(0, 3)) == 3:
            del part[name]
        else:
            part[name] = draw(junk)
        return part

    return changed(value, *draw(st.sampled_from(places(value, ()))))


@st.composite
def damaged(draw, data: bytes):
    """The bytes with a short run of them replaced."""
    at = draw(st.integers(0, len(data)))
    return data[:at] + draw(st.binary(max_size=3)) + data[at + draw(st.integers(0, 3)) :]
