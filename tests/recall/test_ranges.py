"""The grammar of ranges."""

import pytest

from chapters.recall import ranges


@pytest.mark.parametrize("dash", ["-", "–", "..", " - "])
def test_every_kind_of_range_takes_the_same_dashes(dash):
    assert ranges.parse_ref(f"c3{dash}c5") == ranges.parse_ref(f"c3{dash}5") == ("c", 3, 5)
    assert ranges.parse_messages(f"m3{dash}M10, 14") == ((3, 10), (14, 14))
    assert ranges.parse_lines(f"120:4000{dash}180") == (120, 4000, 180)


def test_a_range_of_lines_may_be_one_line_or_have_no_end():
    assert [ranges.parse_lines(text) for text in ("7", "7-", "0")] == [(7, 0, 7), (7, 0, None), (1, 0, 1)]


@pytest.mark.parametrize("text", ["", "m", "m3-c5", "m3,", "-3", "m3-m", "m" + "9" * 10, "3-4-5"])
def test_what_is_no_range(text):
    assert (ranges.parse_ref(text), ranges.parse_messages(text), ranges.parse_lines(text)) == (None, None, None)
