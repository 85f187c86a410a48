"""Text that is written in base64."""

import base64
import re
from collections.abc import Iterator

# Whole groups of four may go on in the next line, as `base64` and mail wrap them.
_RUN = re.compile(
    r"(?<![\w+/-])(?:(?:[A-Za-z0-9+/]{4}){15,19}+\r?[\r\n][ \t]{0,20}+(?=[A-Za-z0-9+/=]{4,}+(?![^\r\n])))*+"
    r"(?:(?<=\s)[\w+/]{2,11}+={0,2}(?![^\r\n])|[\w+/-]{11,}+={0,2})",
    re.ASCII,
)
_CONTROL = re.compile(r"[\0-\x08\x0e-\x1a\x1c-\x1f]")


def runs(text: str) -> Iterator[tuple[int, int, str]]:
    """Where each run starts and ends, and the text that it spells."""
    for run in _RUN.finditer(text):
        spelled = decoded(run[0])
        if spelled:
            yield run.start(), run.end(), spelled


def decoded(value: str) -> str:
    """The text that a value spells in either alphabet of base64, or nothing if it spells no text."""
    digits = "".join(value.split()).rstrip("=")
    if len(digits) < 8 or digits.islower():
        return ""
    digits = digits[:-1] if len(digits) % 4 == 1 else digits  # it was cut short
    try:
        text = base64.b64decode(digits + "=" * (-len(digits) % 4), altchars=b"-_", validate=True).decode()
    except ValueError:
        return ""
    return "" if _CONTROL.search(text) else text
