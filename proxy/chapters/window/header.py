"""Keeping the header cached when all that changed in it is a clock, a billing counter or the order of the tools."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache

from chapters.conversation.message import PromptHeader
from chapters.window.view import View
from chapters.window.wording import NEW_CLOCKS

_BILLING = re.compile(r"^x-anthropic-billing-header:.*\n?", re.M)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = (
    r"(?:\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[/.]\d\d?[/.]\d{4}"
    rf"|\b{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\d\d? {_MONTH},? \d{{4}})"
)
_SECONDS = r":\d\d(?:\.\d+)?"
_TIME = rf"\d\d?:\d\d(?:{_SECONDS})?(?:\s?[ap]m\b)?"
_MOMENT = rf"(?:{_DATE}(?:(?:T|,? |,? at ){_TIME})?|{_TIME}(?:(?:,| on)? {_DATE})?)"
_MOMENTS = re.compile(rf"(?=[\djfmasondtw]){_MOMENT}", re.I)
_SAYS_NOW = re.compile(
    r"\b(?:today|now|current|the (?:date|time) is|it is|date and time|timestamp)"
    r"(?:'s|[\W_]{1,4}(?:date|time|datetime|local|utc|and|in|is)\b){0,5}[\W_]{1,6}$",
    re.I,
)
_TIME_OF_DAY = re.compile(r"(\d\d?):(\d\d)")
_TICK = 10  # minutes; a time that moves on by no more is running, whatever it is called
_TO_THE_MINUTE = re.compile(rf"(\d:\d\d){_SECONDS}")
_NOTICE = NEW_CLOCKS.partition("{")[0]
_BESIDE = 40  # characters of its line that are quoted before a moment, to say what it is


@dataclass(frozen=True)
class _Moment:
    """A date or a time in a system prompt, with the words before it."""

    label: str
    value: str

    @property
    def is_now(self) -> bool:
        """Whether it is said to be the present, or is given to the second, as no appointment is."""
        return bool(_SAYS_NOW.search(self.label) or _TO_THE_MINUTE.search(self.value))

    def minutes_to(self, later: "_Moment") -> int:
        times = [_TIME_OF_DAY.search(moment.value) for moment in (self, later)]
        start, end = (int(time[1]) * 60 + int(time[2]) if time else 0 for time in times)
        return end - start if _TIME_OF_DAY.sub("", self.value) == _TIME_OF_DAY.sub("", later.value) else 0


def in_first_order(kept: PromptHeader, sent: PromptHeader) -> PromptHeader:
    """Return `sent`, with its tools in the order of `kept` if they are the same ones."""
    is_reordered = kept.tools != sent.tools and Counter(kept.tools) == Counter(sent.tools)
    return replace(sent, tools=kept.tools) if is_reordered else sent


def can_keep(view: View, sent: PromptHeader) -> bool:
    """Whether the view's header may stand in for `sent`, with a notice. Any other change goes as it is sent."""
    kept = view.header
    if kept.tools != sent.tools or len(kept.wire) != len(sent.wire):
        return False
    (text, moments), (sent_text, sent_moments) = _parts(kept), _parts(sent)
    return text == sent_text and all(
        old == new or _is_running(old, new, view) for old, new in zip(moments, sent_moments, strict=True)
    )


def clock_notice(view: View, sent: PromptHeader) -> str:
    """Return what to tell the model when the clocks that it last read are a minute or more out."""
    told = _last_notice(view)
    if not told and view.header.text == sent.text:
        return ""
    pairs = zip(_parts(view.header)[1], _parts(sent)[1], strict=True)
    clocks = [(old, new) for old, new in pairs if old != new or new.is_now or _is_in(told, new)]
    in_header, notice = _notice([old for old, _ in clocks]), _notice([new for _, new in clocks])
    last_read, now = (_TO_THE_MINUTE.sub(r"\1", text) for text in (told or in_header, notice))
    return "" if last_read == now else notice


def _is_running(old: _Moment, new: _Moment, view: View) -> bool:
    minutes = old.minutes_to(new)
    return new.is_now or 0 < minutes <= _TICK or (minutes > 0 and _is_in(_last_notice(view), new))


def _is_in(notice: str, moment: _Moment) -> bool:
    return bool(moment.label.strip()) and moment.label in notice


def _last_notice(view: View) -> str:
    lines = (line for entry in reversed(view.entries) if entry.note for line in reversed(entry.note.split("\n")))
    return next((line for line in lines if line.startswith(_NOTICE)), "")


def _notice(moments: list[_Moment]) -> str:
    readings = " · ".join(moment.label + moment.value for moment in moments)
    return NEW_CLOCKS.format(readings=readings) if readings else ""


def _parts(header: PromptHeader) -> tuple[tuple[str, ...], tuple[_Moment, ...]]:
    """Return a system prompt's text between its moments, and the moments."""
    return _split(_BILLING.sub("", header.text))


@lru_cache(maxsize=32)
def _split(text: str) -> tuple[tuple[str, ...], tuple[_Moment, ...]]:
    between = _MOMENTS.split(text)
    labels = (piece[-_BESIDE:].rpartition("\n")[2].lstrip() for piece in between)
    return tuple(between), tuple(map(_Moment, labels, _MOMENTS.findall(text)))
