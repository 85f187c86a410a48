"""Output that was written for a terminal, without the colours and redrawing that say nothing.

Colour can be all that tells old words from new, and a carriage return can be a file's line end. Those stay.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

# Styles, erasing to the line's end, hiding the cursor, and the window's title. Moving the cursor is layout, and stays.
_DECORATION = re.compile(r"\x1b(?:\[[0-9;:]*[mK]|\[\?25[hl]|\][012];[^\x07\x1b\n]{0,500}(?:\x07|\x1b\\))")
_TO_LINE_START = re.compile(r"\x1b\[[01]?G")
_STYLE = re.compile(r"\x1b\[([0-9;:]*)m")
_EXACT_COLOUR = re.compile(r"[345]8[;:](?:5[;:]\d+|2(?:[;:]\d*){3})")
_MEANINGS = {"31": "red", "91": "red", "41": "red", "32": "green", "92": "green", "42": "green", "9": "struck"}
_HUNK = re.compile(r"^@@ -\d", re.M)
_LABEL = 3  # times that a word must have had one colour, and no other, for the colour to add nothing to it

_PROGRESS = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?) ?%|(?<![\d/.])(\d{1,12}) ?/ ?\d+(?![\d/])")
_WORD = re.compile(r"[^\W\d]+")
_FIELDS = re.compile(r"\t|[,;]\S")
_BAR = re.compile(r"[#=━▀-▟]")
_SPINNER = re.compile(r"\s*[|/\\\u2800-\u28ff◐-◓-] ")


def without_terminal_noise(text: str) -> str:
    """The text without colour codes that only decorate it, and with the last drawing of each progress bar."""
    if "\x1b" in text:
        text = _without_decoration(_TO_LINE_START.sub("\r", text))
    if text.count("\r") == text.count("\r\n"):
        return text
    return "\n".join(map(_last_drawings, text.split("\n")))


def _without_decoration(text: str) -> str:
    lines, plain = text.split("\n"), _DECORATION.sub("", text)
    spans = [list(_spans(line)) for line in lines]
    uses = Counter((_first_word(words), colour) for line in spans for colour, words in line)
    contrasts = {"red", "green"} <= {colour for _, colour in uses}
    is_diff = bool(_HUNK.search(plain))

    def is_label(colour: str, words: str) -> bool:
        word, opposite = _first_word(words), "green" if colour == "red" else "red"
        return uses[word, colour] >= _LABEL and not uses[word, opposite]

    def means_something(line: Sequence[tuple[str, str]], bare: str) -> bool:
        colours = [colour for colour, _ in line]
        if is_diff:
            return bool(line) and not (bare.startswith(("+", "-")) and line[0][1].startswith(bare[0]))
        if "struck" in colours or any(map(_is_replacement, line, line[1:])):
            return True
        return contrasts and not all(is_label(*span) for span in line)

    rows = zip(lines, plain.split("\n"), spans, strict=True)
    return "\n".join(line if means_something(marked, bare) else bare for line, bare, marked in rows)


def _spans(line: str) -> Iterator[tuple[str, str]]:
    """The parts of a line that are red, green or struck out, each after its colour."""
    pieces, colour = _STYLE.split(line), ""
    for codes, words in zip(pieces[1::2], pieces[2::2], strict=True):
        for code in _EXACT_COLOUR.sub("39", codes).split(";"):
            number = code.lstrip("0")
            ends_colour = not number or (len(number) == 2 and number[0] in "349")
            colour = _MEANINGS.get(number, "" if ends_colour else colour)
        if colour and words.strip():
            yield colour, words


def _is_replacement(old: tuple[str, str], new: tuple[str, str]) -> bool:
    return (old[0], new[0]) == ("red", "green") and all(any(map(str.isalnum, words)) for _, words in (old, new))


def _first_word(words: str) -> str:
    return re.sub(r"\d+", "0", words.split(maxsplit=1)[0])


def _last_drawings(line: str) -> str:
    """A line without each part that the next one draws again."""
    frames = [frame for frame in line.split("\r") if frame.strip()]
    redrawn = [_redraws(old, new) for old, new in pairwise(frames)]
    if sum(redrawn) < max(2, 0.8 * len(redrawn)):  # rows of data can look like two drawings by chance
        return line
    return "\r".join(frame for frame, gone in zip(frames, [*redrawn, False], strict=True) if not gone)


def _redraws(old: str, new: str) -> bool:
    """Whether two texts are the same spinner, or the same words with a measure of progress that has not fallen."""
    if _SPINNER.match(old) and _SPINNER.match(new) and old.split()[1:] == new.split()[1:]:
        return True
    before, after, words = _PROGRESS.search(old), _PROGRESS.search(new), _WORD.findall(old)
    if not (before and after) or words != _WORD.findall(new) or _FIELDS.search(new):
        return False
    return bool(words or _BAR.search(new)) and float(before[1] or before[2]) <= float(after[1] or after[2])
