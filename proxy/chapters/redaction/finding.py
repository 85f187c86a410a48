"""What the detectors report."""

from typing import NamedTuple

MARKER_START = "[REDACTED:"


class Finding(NamedTuple):
    """The text from `start` to `end` must go. `value` is the secret, which that text may colour or encode."""

    start: int
    end: int
    kind: str
    value: str
