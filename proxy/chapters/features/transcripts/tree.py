"""The branch of a log that its harness would resume."""

from collections.abc import Callable, Sequence

from chapters.codec import Json
from chapters.dialects.lenient import text_from
from chapters.features.transcripts.entries import Entry


def last_branch(entries: Sequence[Entry], key: str, parent_of: Callable[[Json], object]) -> list[Entry]:
    """The last entry and its ancestors, oldest first. `key` names the field that has an entry's id.

    Harnesses sometimes name a parent that they never saved. The entry before stands for it, or all that came
    earlier would be lost.
    """
    positions = {text_from(entries[at].fields.get(key)): at for at in reversed(range(len(entries)))}
    branch: dict[int, Entry] = {}
    at = len(entries) - 1
    while at >= 0 and at not in branch:
        branch[at] = entries[at]
        parent = text_from(parent_of(entries[at].fields))
        at = positions.get(parent, at - 1) if parent else -1
    return list(reversed(branch.values()))
