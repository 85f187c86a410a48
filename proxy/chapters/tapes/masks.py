"""Masks: patterns for text that may differ between a recording and its replay."""

import re
import tempfile
from collections.abc import Sequence
from functools import lru_cache

from chapters import codec
from chapters.errors import ChaptersError
from chapters.tapes.request import Part, TapedRequest, part_of

MASKED = "<masked>"
ALL_READY = "ready"

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    r"|(?:Nov|Dec)(?:ember)?)\.?"
)
_WEEKDAY = r"(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_ZONE = r"(?:Z| ?[+-]\d\d:?\d\d| (?:UTC|GMT|[A-Z]{1,3}[SD]?T)\b)?"
_CLOCK = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm]\b)?{_ZONE}"
_CALENDAR = (
    r"\d{4}-\d\d-\d\d|\d{4}/\d\d?/\d\d?|\d\d?/\d\d?/\d{4}|\d\d?\.\d\d?\.\d{4}"
    rf"|{_MONTH} {{1,2}}{_DAY}(?: {_CLOCK}(?: \d{{4}})?|,? {{1,2}}\d{{4}})|{_DAY} {_MONTH},? \d{{4}}"
)
_NUMBER = r"\d+(?:\.\d+)?"
_UNIT = r"(?:[nuµm]s|s|secs?|(?:milli)?seconds?|mins?|minutes?)"
_SLASH = r"(?:/|\\{1,2})"  # a call's arguments are JSON, where a backslash is doubled
_NAME = r"[\w@+-]+(?:\.[\w@+-]+)*"
_TEMP_ROOTS = (
    re.escape(tempfile.gettempdir()),
    r"(?:/private)?/var/folders/[\w+-]+/[\w+-]+/T",
    r"(?:/private)?(?:/var)?/tmp",
    rf"[A-Za-z]:(?:{_SLASH}[\w.~ -]+){{1,6}}?{_SLASH}Temp",
)
_PYTEST_FOLDER = rf"pytest-of-{_NAME}{_SLASH}pytest-\d+(?:{_SLASH}popen-gw\d+)?(?:{_SLASH}{_NAME})?"

# In the order that they are applied: a path may hold a UUID, and a date holds what looks like a port.
READY = {
    "temp-paths": rf"(?:(?<![\w./-])|(?<=\\[nt])|(?<=://))(?:{'|'.join(_TEMP_ROOTS)}){_SLASH}"
    rf"(?:{_PYTEST_FOLDER}|{_NAME})(?:{_SLASH}tmp\.?\w{{6,10}}\b)*",
    "uuids": r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "dates": rf"(?<!\d)(?:(?:{_WEEKDAY},? )?(?:{_CALENDAR})(?:(?:T|,? (?:at )?){_CLOCK})?(?: \({_WEEKDAY}\))?"
    rf"|(?=\d\d?:\d\d:\d\d){_CLOCK}|(?<!\.)1[6-9]\d{{8}}(?:\d{{3}}|\.\d+)?)(?!\d)",
    "durations": rf"(?:(?<![\w.])|(?<=\\[nt]))(?:\d+h ?)?(?:\d+m ?)?{_NUMBER} ?{_UNIT}\b"
    rf"|(?i:duration|elapsed)\w{{0,16}}\\?\"?[:=]? ?{_NUMBER}(?: ?{_UNIT}\b)?",
    "ports": r"(?:(?<=localhost:)|(?<=127\.0\.0\.1:)|(?<=0\.0\.0\.0:)|(?<=\[::1\]:)|(?<=\[::\]:)|(?<=\b[Pp]ort[ =]))"
    r"\d{2,5}(?!\d)",
}


class Masks:
    """The masks of one replay, each a ready mask's name or a regular expression.

    They apply to both sides when a request is matched, so a new one needs no new recording.
    """

    def __init__(self, given: Sequence[str] = ()) -> None:
        self.given = tuple(given)
        own = [mask for mask in given if mask not in (ALL_READY, *READY)]
        ready = [pattern for name, pattern in READY.items() if name in given or ALL_READY in given]
        try:
            self._patterns = list(map(re.compile, [*own, *ready]))
        except re.error as error:
            raise ChaptersError(f"{error.pattern!r} in tape_masks is not a regular expression: {error}.") from error
        self.part = lru_cache(maxsize=8192)(self._masked_part)

    def __call__(self, taped: TapedRequest) -> TapedRequest:
        return TapedRequest(taped.method, self.text(taped.path), taped.map(self.part)) if self.given else taped

    def text(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(MASKED, text)
        return text

    def _masked_part(self, part: Part) -> Part:
        return part_of(codec.map_strings(codec.loads(part), self.text)) if self.given else part
