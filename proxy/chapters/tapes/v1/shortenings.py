"""Whether a text on a version 1 tape is one that the harness has sent, in any of the forms that the proxy gave it."""

import re
from collections.abc import Iterable

from chapters.tapes.difference import MARKER, Comparison

FOLD = re.compile(r"\[m\d+-m\d+ are put away under ")
POINTER = re.compile(r"\[Identical to [^\n]*above \(m\d+\)\.\]")
_NOTE = re.compile(
    r"\n\n(?=\[(?:Excerpts from earlier|The date is now |Answer to `|Stored as <artifact>|Rules that the user has"
    r"|Message from |What the summary covers|This goes on from conversation|m\d+-m\d+ are put away under ))"
)
_STUB = re.compile(r"\[Stored as \S+ shown in part: ([\d,]+) lines, ([\d,]+) characters[^\n]*\]$", re.MULTILINE)
_PREVIEW = re.compile(r"\[… rest in m\d+\]")
_HANDLE = re.compile(r"\n?^\[[^\n]{1,200}, artifact <artifact>\](?: is too large for the window.*)?$", re.MULTILINE)
_TIDIED = re.compile(
    r"^\[(?:\d+ lines here are the same as in .*|Line numbers are shown on every 10th line\."
    r"|Shown as a terminal would leave it; the raw output is m\d+\.)\]$",
    re.MULTILINE,
)
_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\))")
_PLAIN_WORDS = re.compile(r"(?:[^\d/]*\s)?")


def without_notes(shown: str, any_note: bool = False) -> list[str]:
    """The text, and each start of it after which the proxy may have added notes. After a command, those can be any."""
    return [shown, *(shown[: found.start()] for found in re.finditer("(?=\n\n)" if any_note else _NOTE, shown))]


def without_handles(shown: str) -> str:
    """The text without the lines that stood for images."""
    return _HANDLE.sub("", shown)


def shows(shown: str, sent: str, comparison: Comparison) -> bool:
    """Whether `shown` is `sent`: whole, as a stub, as a preview or tidied."""
    if comparison.same(shown, sent):
        return True
    stub, preview = _STUB.match(shown), _PREVIEW.search(shown)
    if stub:
        may_differ_in_size = comparison.masks.given or MARKER in shown + sent
        lines, characters = (int(number.replace(",", "")) for number in stub.groups())
        same_size = lines == sent.count("\n") + 1 and (may_differ_in_size or characters == len(sent))
        return bool(same_size) and quotes(quotations(shown), sent, comparison)
    is_shortened = preview or _TIDIED.search(shown)
    return bool(is_shortened) and quotes(quotations(shown), sent, comparison)


def quotations(shown: str) -> list[str]:
    """The pieces of a text that are the original's own, in order."""
    if _STUB.match(shown):
        start, _, rest = shown.partition("\n")[2].partition("\n[…]\n")
        return [_before_a_cut(start), _before_a_cut(rest.partition("[Last lines]\n")[2][::-1])[::-1]]
    *previews, rest = _PREVIEW.split(shown)
    return [*map(_before_a_cut, previews), *_TIDIED.split(rest)]


def quotes(pieces: Iterable[str], sent: str, comparison: Comparison) -> bool:
    """Whether the lines of the pieces are all in `sent`, in order. A line that was redacted cannot be checked."""
    masked = comparison.masks.text
    lines = [line for piece in pieces for line in piece.split("\n") if MARKER not in line and "<artifact>" not in line]
    lines = list(map(masked, lines))
    return any(_has_in_order(masked(text), lines) for text in (sent, _as_version_1_tidied(sent)))


def _as_version_1_tidied(text: str) -> str:
    """The text without any terminal code, and with only what follows the last carriage return within each line."""
    lines = _TERMINAL_CODE.sub("", text).split("\n")
    return "\n".join(line[line.rstrip("\r").rfind("\r") + 1 :] for line in lines)


def _before_a_cut(text: str) -> str:
    """The whole lines of a text that was cut, or else its first words. A cut may split a secret or a masked value."""
    words = _PLAIN_WORDS.match(text)
    return text.rpartition("\n")[0] or (words[0] if words else "")


def _has_in_order(text: str, lines: Iterable[str]) -> bool:
    at = 0
    for line in lines:
        at = text.find(line, at)
        if at < 0:
            return False
        at += len(line)
    return True
