"""What to say about a request that is not on the tape, including the masks that would have matched."""

import json
import re
import time
from dataclasses import dataclass

from chapters import codec
from chapters.codec import Json
from chapters.errors import ChaptersError
from chapters.prefix import shared_length
from chapters.tapes.difference import Difference
from chapters.tapes.masks import MASKED, READY, Masks
from chapters.tapes.matching import Nearest
from chapters.tapes.request import TapedRequest

_MOST_MADE_UP = 3  # patterns; requests that need more are simply different
_CONTEXT = 16  # characters before a value that tell it from others
_CLASSES = (r"\d+", r"[\d.]+", r"[0-9a-f]+", r"[\w-]+")


@dataclass(frozen=True)
class Miss:
    """A request that the tape could not answer. `masks` are those to add so that it would have matched."""

    request: TapedRequest
    reason: str
    nearest: int | None = None
    difference: Difference | None = None
    masks: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        """The miss without any of the request's text, which is all that a log may have."""
        ready = self.masks and set(self.masks) <= READY.keys()
        return self._opening + (f" {self._advice}" if ready else "")

    def __str__(self) -> str:
        sides = "Recorded: {}\nAsked:    {}".format(*self.difference.excerpts) if self.difference else ""
        return codec.printable("\n".join(filter(None, [self._opening, sides, self._advice if self.masks else ""])))

    def error(self) -> ChaptersError:
        """The error for a harness. Its status, 400, is the one that harnesses do not retry."""
        return ChaptersError(str(self), code="tape_miss")

    def journal_entry(self) -> Json:
        difference = None
        if self.difference:
            recorded, asked = self.difference.excerpts
            difference = {"place": self.difference.place, "recorded": recorded, "asked": asked}
        return {
            "version": 1,
            "time": time.time(),
            "method": self.request.method,
            "path": self.request.path,
            "reason": self.reason,
            "nearest": self.nearest,
            "difference": difference,
            "masks": self.masks,
            "request": codec.loads(self.request.body),
        }

    @property
    def _opening(self) -> str:
        return f"Tape miss: this {self.request.method} {self.request.route} is not on the tape. {self.reason}"

    @property
    def _advice(self) -> str:
        quoted = (json.dumps(mask) if "'" in mask else f"'{mask}'" for mask in self.masks)
        return f"It would match with the {'mask' if len(self.masks) == 1 else 'masks'} {', '.join(quoted)}."


def explained(request: TapedRequest, nearest: Nearest, masks: Masks) -> Miss:
    found, number = nearest.difference(masks), nearest.number
    if not found:
        return Miss(request, f"It is exchange {number}, which has been played as often as it was recorded.", number)
    reason = f"The nearest is exchange {number}, which first differs at {found.place}."
    return Miss(request, reason, number, found, _masks_to_add(nearest, masks.given))


def _masks_to_add(nearest: Nearest, given: tuple[str, ...]) -> tuple[str, ...]:
    """The fewest masks that leave no difference, ready ones first. Empty if there are none."""
    added = list(READY)
    found = nearest.difference(Masks([*given, *added]))
    while found:
        pattern = _pattern_for(found)
        if not pattern or len(added) == len(READY) + _MOST_MADE_UP:
            return ()
        added.append(pattern)
        found = nearest.difference(Masks([*given, *added]))
    for mask in list(added):
        others = [other for other in added if other != mask]
        if not nearest.difference(Masks([*given, *others])):
            added = others
    return tuple(added)


def _pattern_for(found: Difference) -> str:
    """A pattern for the word in which two texts first differ, if on both sides it looks like a number or an id."""
    texts = found.recorded, found.asked
    if not all(isinstance(text, str) for text in texts):
        return ""
    agreed = found.recorded[: shared_length(*texts)]
    start = len(agreed) - len(_word(agreed[::-1]))
    words = [_word(text[start:]).rstrip(".") for text in texts]
    kind = next((each for each in _CLASSES if all(re.fullmatch(each, word) for word in words)), "")
    if not kind or not all(re.search(r"\d", word) for word in words):
        return ""
    context = agreed[:start].rpartition(MASKED)[2].rpartition("\n")[2][-_CONTEXT:]
    context = re.split(r"\d", context)[-1]
    return re.escape(context).replace("\\ ", " ") + kind if context.strip() else rf"\b(?=[^\s\d]*\d){kind}"


def _word(text: str) -> str:
    return re.split(r"[^\w.-]", text, maxsplit=1)[0]
