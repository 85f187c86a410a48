"""Reading what a model meant by a call to recall. A small one misnames and swaps arguments, and bends refs."""

import re
from dataclasses import dataclass

from chapters.codec import Json
from chapters.recall import ranges, references

_BLANKS = ("", "null", "none", "n/a")
_NAMES = ("query", "ref", "lines")
_PATH = re.compile(r"(?=\S{1,300}$)\S*[./\\][\w-]+")
_SEPARATOR = re.compile(r"\s*[,;，、&+]\s*")
_STRICT = re.compile(r"(?<![\w/])[mc]\d{1,9}(?:-[mc]?\d{1,9})?(?![\w-])")  # after a slash it is another conversation's
_WITH_LINES = re.compile(r"(\S*[^\s\d]\d*)(?::|#l|,? lines? )(\d[\d:]*(?:-\d*)?):?", re.I)
# A number or a range, with at most a word before and after each end, in any language.
_WORD = r"[^\W\d_]{0,12}"
_UP_TO = rf" ?(?:-|–|\.\.|{_WORD}) ?{_WORD} ?(?<!\d)"
_LOOSE = re.compile(rf"({_WORD})[ #.:_-]{{0,3}}(\d{{1,7}})(?:{_UP_TO}(\d{{1,7}}))? ?({_WORD})")
_CHAPTER = re.compile(r"c$|ch|cap|kap|hoofd|rozdz|глав|розділ|章|장|فصل")
_COUNTING = re.compile(r"limit|count|max|num|top|size")
_MOST_REFS = 4
_LONGEST_REF = 400  # characters


@dataclass(frozen=True)
class Lookup:
    query: str = ""
    ref: str = ""
    lines: str = ""


def lookup_in(arguments: Json) -> Lookup:
    """Return the lookup that some arguments ask for. One with another name is known by the shape of its value."""
    texts = {name.lower(): _as_text(value) for name, value in _flattened(arguments)}
    given = {name: text for name, text in texts.items() if text}
    query, ref, lines = (given.pop(name, "") for name in _NAMES)
    if not ref and references.numbered(lines):
        ref, lines = lines, ""
    numbers = {name: int(text) for name, text in given.items() if ranges.is_number(text)}
    for name, text in given.items():
        if name in numbers:
            if not ref and not _COUNTING.search(name) and (not query or _CHAPTER.match(name)):
                ref = f"{'c' if _CHAPTER.match(name) else 'm'}{numbers.pop(name)}"
        elif not lines and ranges.parse_lines(text):
            lines = text
        elif not ref and (query or references.numbered(text) or _PATH.fullmatch(text)):
            ref = text
        else:
            query = query or text
    if references.numbered(query) and references.bare(ref) in ("", references.bare(query)):
        query, ref = "", query
    if ref and not (lines or query):
        lines = _lines_in(numbers)
    return Lookup(query, ref, lines)


def split_lines(ref: str) -> tuple[str, str]:
    """Separate a ref from lines that were written into it, as in a match's `m3:11`."""
    found = _WITH_LINES.fullmatch(ref.strip("[]()`\"' ")) if len(ref) <= _LONGEST_REF else None
    return (found[1], found[2]) if found else (ref, "")


def meant_by(ref: str) -> list[str]:
    """Return the proper refs for a loose one, such as `32`, `chapter 2` or `c1, c2`. Empty if it is none of those."""
    text = " ".join(references.bare(ref)[:_LONGEST_REF].split())
    refs: list[str] = []
    for part in _SEPARATOR.split(text):
        found = _LOOSE.fullmatch(part)
        strict = _STRICT.findall(part)
        if not found or len({each[0] for each in strict}) > 1:
            # A line of the index gives a chapter and then its messages, which are the same thing.
            refs += strict[:1] if strict and strict[0][0] == "c" else strict
            continue
        word = found[1] + found[4]
        follows_chapter = not word and refs and refs[-1][0] == "c"
        kind = "c" if follows_chapter or _CHAPTER.search(word) else "m"
        refs.append(f"{kind}{int(found[2])}" + (f"-{kind}{int(found[3])}" if found[3] else ""))
    return list(dict.fromkeys(refs))[:_MOST_REFS]


def _flattened(arguments: Json) -> list[tuple[str, object]]:
    """Return the arguments, with those that were wrapped in an object taken out of it."""
    pairs: list[tuple[str, object]] = []
    for name, value in arguments.items():
        is_wrapper = isinstance(value, dict) and name not in _NAMES
        pairs += value.items() if is_wrapper else [(name, value)]
    return pairs


def _as_text(value: object) -> str:
    """Return an argument as text. Models also write lines as a number or as a pair of them, and refs as a list."""
    items = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    texts = [str(item).strip() for item in items if isinstance(item, str | int | float) and not isinstance(item, bool)]
    text = ("-" if all(map(ranges.is_number, texts)) else ", ").join(texts)
    return "" if text in _BLANKS else text


def _lines_in(numbers: dict[str, int]) -> str:
    """Return the lines for arguments such as a start and an end, or an offset and a limit."""
    counts = [number for name, number in numbers.items() if _COUNTING.search(name)]
    ends = sorted(number for name, number in numbers.items() if not _COUNTING.search(name))
    first = max(1, ends[0]) if ends else 1
    if len(ends) > 1 or counts:
        return f"{first}-{ends[-1] if len(ends) > 1 else first + counts[0] - 1}"
    return f"{first}-" if ends else ""
