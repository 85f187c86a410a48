"""Joining the text of a round to what the harness already has, when the model was asked to go on or to try again."""

from dataclasses import dataclass

_DRESSING = ' \n\t"“….'  # what a model puts before the words that it says again
_SURE = 8  # characters of overlap that are no coincidence


@dataclass
class Seam:
    """The place after the text `before`. It is `mid_text` if that text was cut off, perhaps inside a word."""

    before: str
    mid_text: bool
    _heard: str = ""
    _at: int = 0

    def may_repeat(self, piece: str) -> bool:
        """Take the next piece of the new text, and return whether all of it so far is still in the old."""
        piece = piece if self._heard else piece.lstrip(_DRESSING)
        follows = self.before.startswith(piece, self._at + len(self._heard))
        self._heard += piece
        if not follows:
            self._at = self.before.find(self._heard)
        return self._at >= 0

    def repeated(self, after: str) -> int:
        """Return how many characters at the start of the new text the harness already has."""
        said, new = self.before.rstrip(), after.lstrip(_DRESSING)
        length = self._overlap(said, new) or _same_lines(said.lstrip(_DRESSING), new)
        if not length:
            return 0
        rest = new[length:]
        spaces = min(len(self.before) - len(said), len(rest) - len(rest.lstrip()))
        return len(after) - len(rest) + spaces

    def is_joined(self, after: str) -> bool:
        """Whether new text that repeats nothing carries on the sentence, as opposed to starting afresh."""
        return self.mid_text and not after[:1].isupper() and not self.before.endswith((".", "!", "?"))

    def _overlap(self, said: str, new: str) -> int:
        """Return the length of the longest end of `said` that `new` begins with."""
        at = said.find(new[:_SURE], max(0, len(said) - len(new))) if len(new) >= _SURE else -1
        while at >= 0:
            if new.startswith(said[at:]):
                return len(said) - at
            at = said.find(new[:_SURE], at + 1)
        # Less than that has to be the last words, begun again.
        for at in range(max(0, len(said) - _SURE + 1), len(said)):
            begins_word = said[at].isalnum() and not said[at - 1 : at].isalnum()
            if begins_word and (self.mid_text or at == 0) and new.startswith(said[at:]):
                return len(said) - at
        return 0


def _same_lines(said: str, new: str) -> int:
    """Return the length of the whole lines that both begin with, as when a model starts again from the top."""
    length = 0
    for old, line in zip(said.splitlines(keepends=True), new.splitlines(keepends=True), strict=False):
        if old != line:
            break
        length += len(line)
    return len(new[:length].rstrip()) if length >= _SURE else 0
