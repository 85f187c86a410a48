"""A text as a person would see it: without colour codes, and with escaped line breaks and tabs as such."""

import re
from bisect import bisect_right

from chapters.redaction.finding import Finding

COLOUR = re.compile(r"(?:\x1b|\^\[|\\{1,4}(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B)")
_NOISE = re.compile(rf"{COLOUR.pattern}|(?:(?<!\\)\\)?\\([nrt]|u2192)")
# An escaped break becomes a carriage return, which ends a line but not a quoted string. An arrow follows a line number.
_UNESCAPED = {"n": "\r", "r": "\r", "t": "\t", "u2192": "→", None: ""}


class Plain:
    def __init__(self, original: str) -> None:
        self._starts, self._shifts = [0], [0]
        self.text = _NOISE.sub(self._replace, original)

    def located(self, finding: Finding) -> Finding:
        """The finding with its place in the original. Colour codes around a secret stay, and those inside it go."""
        return finding._replace(start=self._original(finding.start), end=self._original(finding.end - 1) + 1)

    def _original(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._starts, position) - 1]

    def _replace(self, noise: re.Match[str]) -> str:
        replacement = _UNESCAPED[noise[1]]
        shift = self._shifts[-1] + len(noise[0]) - len(replacement)
        self._starts.append(noise.end() - shift)
        self._shifts.append(shift)
        return replacement
