"""How fast a model reads and writes at each depth of its prompt, and what follows for when to continue.

Attention makes every token dearer the deeper it lies, in a straight line. So a long view slows every step, and past
some length it is cheaper to continue than to go on filling the window.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import median

BAND = 2048  # tokens of depth whose samples are pooled
SHALLOWEST_CUT = 32_768  # tokens; a shorter prompt is never cut for speed

_LEAST_BANDS, _LEAST_SPAN = 4, 4 * BAND  # the evidence that a slope needs
_SURE = 0.3  # the quantile of the slopes between bands that must be above zero
_LONGEST_READ = 46.0  # seconds that a continuation may spend on what it carries
_LEAST_CARRIED = 3000  # tokens, however slow the machine
# What forgetting is taken to cost: reading this many tokens again, writing the calls that fetch them, and a delay.
_REREAD, _REWRITTEN, _DISRUPTION = 6000, 400, 3.0

# Seconds for one token, by the number of its band.
Samples = Mapping[int, Sequence[float]]


@dataclass(frozen=True)
class Curve:
    """Seconds for one token: `base` in an empty window, and `slope` more for each token before it."""

    base: float
    slope: float = 0.0

    def seconds(self, depth: float, tokens: float) -> float:
        return tokens * (self.base + self.slope * (depth + tokens / 2))

    def rate(self, depth: float) -> float:
        """Tokens a second."""
        return 1 / (self.base + self.slope * depth)


@dataclass(frozen=True)
class Speeds:
    """A model's curves, as far as they are known. It wrote `written_share` of the tokens that its views gained."""

    reading: Curve | None = None
    writing: Curve | None = None
    written_share: float = 0.3


def fit(samples: Samples) -> Curve | None:
    """The Theil-Sen line through each band's median, which a few slow or lucky samples cannot move.

    It is level unless the bands cover enough depth, and agree that deeper is slower.
    """
    points = sorted(((band + 0.5) * BAND, median(seconds)) for band, seconds in samples.items() if seconds)
    if not points:
        return None
    level = median(seconds for _, seconds in points)
    if len(points) < _LEAST_BANDS or points[-1][0] - points[0][0] < _LEAST_SPAN:
        return Curve(level)
    slopes = sorted((slow - fast) / (deep - shallow) for (shallow, fast), (deep, slow) in combinations(points, 2))
    if slopes[int(len(slopes) * _SURE)] <= 0:
        return Curve(level)
    slope = median(slopes)
    base = median(seconds - slope * depth for depth, seconds in points)
    return Curve(max(base, points[0][1] / 10), slope)


def most_to_carry(speeds: Speeds, header: int) -> int | None:
    """The tokens that the server reads in a bearable wait, or None while its speed is unknown."""
    if speeds.reading is None:
        return None
    first, slope = 1 / speeds.reading.rate(header), speeds.reading.slope
    tokens = 2 * _LONGEST_READ / (first + math.sqrt(first**2 + 2 * slope * _LONGEST_READ))
    return max(int(tokens), _LEAST_CARRIED)


def break_even(speeds: Speeds, floor: int, carried: int) -> int | None:
    """The prompt size past which depth costs more than continuing does. None where depth is free, or unknown.

    A continuation leaves `floor` tokens, `carried` of them to be read again. If the view then grows by g before the
    next, each token pays cost / g for continuing and slope * g / 2 for depth. The sum is least at sqrt(2 cost / slope).
    """
    writing = speeds.writing
    if writing is None:
        return None
    reading = speeds.reading or Curve(writing.base / 10)
    slope = speeds.written_share * writing.slope + (1 - speeds.written_share) * reading.slope
    if slope <= 0:
        return None
    cost = reading.seconds(floor - carried, carried + _REREAD) + writing.seconds(floor, _REWRITTEN) + _DISRUPTION
    return max(floor + int(math.sqrt(2 * cost / slope)), SHALLOWEST_CUT)
