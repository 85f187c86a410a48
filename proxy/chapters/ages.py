"""Lengths of time as people write them, such as 30d."""

import re

EXAMPLE = "a number and s, h, d or w, such as 30d"
_SECONDS = {"s": 1, "h": 3600, "d": 86400, "w": 7 * 86400}  # no m, which could be minutes or months


def seconds(age: str) -> float | None:
    """None if that is not an age."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?) ?([shdw])", age.strip().lower())
    return float(found[1]) * _SECONDS[found[2]] if found else None
