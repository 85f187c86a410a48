"""How far two sequences agree, which is the question behind every prefix cache."""

from collections.abc import Callable, Sequence
from itertools import compress, count
from operator import ne
from typing import Any


def shared_length(one: Sequence[Any], other: Sequence[Any], differ: Callable[[Any, Any], bool] = ne) -> int:
    return next(compress(count(), map(differ, one, other)), min(len(one), len(other)))
