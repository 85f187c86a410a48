"""The tags, labels and rulers with which a harness lays out a message. None of this depends on a language."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

_OPENING_TAG = re.compile(r"^[ \t]*<([^\W\d][\w-]{0,60})(\s[^<>\n]{0,500})?>", re.M)
_ANY_OPENING_TAG = re.compile(r"\s*<([^\W\d][\w-]{0,60})(\s[^<>\n]{0,500})?>")
# A first line that ends in a colon, or a few words and a colon at its start.
_LABEL = re.compile(r"\s*(?:[^\n]{1,400}[:：][ \t]*\r?(?:\n+|\Z)|[^\W\d][\w ]{0,23}(?:: |：))")
_LEADING_WORD = re.compile(r"\s*(<[\w-]+|[\[{]|[^\W\d]+)")
_SENTENCE_ENDS = tuple(".?!:。？！：")
_FEWEST_RAW_LINES = 6


@dataclass(frozen=True)
class Element:
    """A tag with its content, which together run from `start` to `end` of the text that holds them."""

    name: str
    attributes: str
    content: str
    start: int
    end: int


def elements(text: str) -> Iterator[Element]:
    """The outermost elements that begin a line, or follow another directly."""
    position, unclosed = 0, set()
    while True:
        opening = _ANY_OPENING_TAG.match(text, position) or _OPENING_TAG.search(text, position)
        if not opening:
            return
        name, position = opening[1], opening.end()
        closing = -1 if name in unclosed else text.find(f"</{name}>", position)
        if closing >= 0:
            end = closing + len(name) + 3
            yield Element(name, opening[2] or "", text[position:closing], opening.start(1) - 1, end)
            position = end
        else:
            unclosed.add(name)
            if len(unclosed) > 100:  # each costs a search to the end
                return


def only_elements(text: str) -> list[Element]:
    """The elements of a text that has nothing outside them. For any other text, none."""
    found = list(elements(text)) if text.lstrip().startswith("<") else []
    edges = [0, *(edge for element in found for edge in (element.start, element.end)), len(text)]
    outside = (text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    return [] if any(map(str.strip, outside)) else found


def label_of(text: str) -> str:
    """The label that a text begins with, such as `Observation: `, with the white space around it."""
    label = _LABEL.match(text)
    return label[0] if label else ""


def frame_of(text: str) -> str:
    """What a text's opening has in common with others from the same template. Empty if it opens as prose does."""
    word = _LEADING_WORD.match(text)
    return word[1].casefold() if word and (label_of(text) or not word[1][0].isalpha()) else ""


def looks_raw(text: str) -> bool:
    """Whether a text is many lines with no sentence at either end, as a program's output is."""
    first, last = text.partition("\n")[0].rstrip(), text.rpartition("\n")[2]
    has_sentence = first.endswith(_SENTENCE_ENDS) or last.endswith(_SENTENCE_ENDS)
    return text.count("\n") + 1 >= _FEWEST_RAW_LINES and not has_sentence
