"""How far each server's count of cached tokens can be taken at its word, judging by the counts that it has given."""

from dataclasses import replace
from math import gcd

from cachetools import FIFOCache

from chapters.backends.servers.base import Server
from chapters.dialects.base import Usage

_REMEMBERED = 256


class CacheReports:
    """Keeps the greatest common divisor of the counts from each source, such as one model in one API."""

    def __init__(self) -> None:
        self._divisors: FIFOCache[object, int] = FIFOCache(_REMEMBERED)

    def measured(self, source: object, server: Server, usage: Usage) -> Usage:
        """Take in a report, and return it without a zero that may only stand for "not measured"."""
        divisor = self._divisors[source] = gcd(self._divisors.get(source, 0), usage.cached or 0)
        return replace(usage, cached=None) if server.says_zero_unmeasured and not divisor else usage

    def block(self, source: object, server: Server) -> int:
        """The most tokens that one block of the cache can hold. A server that has blocks keeps only whole ones."""
        return min(self._divisors.get(source) or server.largest_block, server.largest_block)
