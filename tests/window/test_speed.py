"""Learning how a model slows with depth, and what follows from it."""

import random

import pytest

from chapters.dialects.base import Usage
from chapters.features.speeds import Measurements
from chapters.window import speed
from chapters.window.speed import Curve, Speeds

READING, WRITING = Curve(1 / 2870, 1 / 2870 / 6000), Curve(1 / 79, 1 / 79 / 44_000)


def measured(writing, noise=lambda pick: 1, timings=True, deepest=40_000):
    pick, measurements = random.Random(7), Measurements()
    for depth in range(6000, deepest, 150):
        read, wrote = pick.choice([(60, 200), (3000, 40), (400, 300)])
        seconds = READING.seconds(depth - read, read) * noise(pick), writing.seconds(depth, wrote) * noise(pick)
        usage = Usage(depth, depth - read, wrote, *(seconds if timings else ()))
        measurements.add(usage, read, sum(seconds))
    return measurements.speeds()


def disturbed(pick):
    """Mostly a little noise, but at times another user, or a draft model that guessed well."""
    return pick.choices([pick.uniform(0.9, 1.1), 4, 0.4], [8, 1, 1])[0]


@pytest.mark.parametrize("timings", [True, False], ids=["timings", "clock"])
def test_a_curve_is_found_through_noise(timings):
    speeds = measured(WRITING, disturbed, timings)
    for depth in (8000, 32_000):
        assert speeds.writing.rate(depth) == pytest.approx(WRITING.rate(depth), rel=0.15)
        assert speeds.reading.rate(depth) == pytest.approx(READING.rate(depth), rel=0.25)


def test_noise_alone_makes_no_slope_and_nor_does_a_short_span():
    assert measured(Curve(0.1), disturbed).writing.slope == 0
    assert measured(WRITING, deepest=11_000).writing.slope == 0


def test_the_steeper_the_slope_the_sooner_it_pays_to_continue():
    def cut(steepness):
        curves = (Curve(curve.base, curve.slope * steepness) for curve in (READING, WRITING))
        return speed.break_even(Speeds(*curves), floor=20_000, carried=10_000)

    assert cut(0) is None and speed.break_even(Speeds(), 20_000, 10_000) is None
    assert cut(0.01) > 131_072 > cut(0.2) > cut(1) > 20_000
    assert speed.break_even(Speeds(READING, Curve(WRITING.base, 1e-3)), 2000, 1000) >= speed.SHALLOWEST_CUT


def test_a_slow_reader_carries_less_but_never_nothing():
    fast, slow, crawling = (speed.most_to_carry(Speeds(Curve(1 / rate)), 5000) for rate in (2000, 100, 5))
    assert fast > 20_000 > slow > crawling >= 3000
    assert speed.most_to_carry(Speeds(), 5000) is None
