"""The runs that two sequences share, found at a cost that follows their differences.

`difflib` takes quadratic time when every other item differs, as it does once a client has blanked its old results.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import compress, count
from operator import ne
from typing import NamedTuple


class Run(NamedTuple):
    """`length` equal items, from index `old` in one sequence and from `new` in the other."""

    old: int
    new: int
    length: int


def shared_runs(
    old: Sequence[Hashable], new: Sequence[Hashable], can_anchor: Callable[[int], bool] = lambda _: True
) -> Iterator[Run]:
    """Yield the shared runs in order. The first is the common prefix, even if that is empty.

    As in a patience diff, each later run grows from an anchor: an item that `old` has only once, and that has the
    same neighbour on one side in both, or else an index in `new` that passes `can_anchor`.
    """
    run = Run(0, 0, _length_from(old, 0, new, 0))
    yield run
    old_end = new_end = run.length
    if run.length in (len(old), len(new)):
        return
    last_place = dict(zip(old, count()))
    first_place = dict(zip(reversed(old), count(len(old) - 1, -1)))
    new_at = new_end
    while new_at < len(new):
        old_at = last_place.get(new[new_at], -1)
        is_unique = old_at >= old_end and first_place[new[new_at]] == old_at
        if not (is_unique and (can_anchor(new_at) or _shares_a_neighbour(old, old_at, new, new_at))):
            new_at += 1
            continue
        while old_at > old_end and new_at > new_end and old[old_at - 1] == new[new_at - 1]:
            old_at, new_at = old_at - 1, new_at - 1
        run = Run(old_at, new_at, _length_from(old, old_at, new, new_at))
        yield run
        old_end = old_at + run.length
        new_at = new_end = new_at + run.length


def _shares_a_neighbour(old: Sequence[Hashable], old_at: int, new: Sequence[Hashable], new_at: int) -> bool:
    before = old_at > 0 and new_at > 0 and old[old_at - 1] == new[new_at - 1]
    return before or _length_from(old[old_at : old_at + 2], 0, new[new_at : new_at + 2], 0) == 2


def _length_from(old: Sequence[Hashable], old_at: int, new: Sequence[Hashable], new_at: int) -> int:
    """Count the equal items from these places on, in slices that double so that a short run costs little."""
    most = min(len(old) - old_at, len(new) - new_at)
    length, size = 0, 4
    while length < most:
        size = min(size * 2, most - length)
        one, other = old[old_at + length : old_at + length + size], new[new_at + length : new_at + length + size]
        if one != other:
            return length + next(compress(count(), map(ne, one, other)), size)
        length += size
    return most
