"""Keeping the header cached when all that changed in it is a clock or a billing counter."""

import re

from chapters.conversation.message import PromptHeader
from chapters.window.view import View

_BILLING = re.compile(r"^x-anthropic-billing-header:.*\n?", re.M)
_DATED = re.compile(
    r"^.{0,40}\b(?:today's date|today is|current (?:date|time)|date and time|the date is)\b.{0,120}\n?"
    # A bare "Time: 14:00" may be a meeting in the user's notes. Only a clock gives seconds.
    r"|^[ \t*-]*(?:timestamp:|now:|(?:date|time):(?=.{0,40}:\d\d:\d\d)).{0,80}\n?",
    re.M | re.I,
)
_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_TIME = re.compile(r"T?\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?", re.I)
_DATE = re.compile(
    rf"(?:\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:\d{{4}}[-/]\d\d?[-/]\d\d?|\d\d?[/.]\d\d?[/.]\d{{4}}"
    rf"|(?:{_NAMES})[a-z]* \d\d?(?:st|nd|rd|th)?,? \d{{4}}|\d\d? (?:{_NAMES})[a-z]*,? \d{{4}})",
    re.I,
)


def can_keep(kept: PromptHeader, sent: PromptHeader) -> bool:
    """Whether `kept` may stand in for `sent`. A change of anything else, even one digit, must reach the model."""
    same_shape = kept.tools == sent.tools and len(kept.wire) == len(sent.wire)
    return same_shape and _timeless(kept.text) == _timeless(sent.text)


def date_notice(view: View, sent: PromptHeader) -> str:
    """What to tell the model, once, when the header that it sees has an old date. The time of day is not worth it."""
    if view.header == sent:
        return ""
    before = _dates(view.header.text)
    notice = next((f"[The date is now {date}.]" for date in _dates(sent.text) if date not in before), "")
    return "" if any(notice in entry.note for entry in view.entries) else notice


def _timeless(text: str) -> str:
    return _DATED.sub(lambda line: _TIME.sub("", _DATE.sub("", line[0])), _BILLING.sub("", text))


def _dates(text: str) -> list[str]:
    return [date for line in _DATED.findall(text) for date in _DATE.findall(line)]
