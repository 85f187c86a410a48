"""However the window is shared, the reply and the conversation both get some of it."""

from hypothesis import given
from hypothesis import strategies as st

from chapters.settings import Settings
from chapters.window.budget import budget_for, has_room, longest_reply


@given(st.integers(512, 1 << 20), st.floats(0, 1), st.integers(0, 1 << 20))
def test_any_header_that_is_accepted_leaves_a_room_and_a_reserve(window, share, reply):
    header = int(window * share)
    if has_room(window, header):
        budget = budget_for(window, header, reply, Settings())
        assert budget.room >= 100 <= budget.reserve
        assert budget.header + budget.room + budget.reserve == window


def test_the_reserve_scales_with_the_window():
    small, middling, large = (budget_for(window, 500, 0, Settings()).reserve for window in (2048, 32_768, 262_144))
    assert small < middling < large


def test_the_reserve_follows_a_long_reply_and_then_forgets_it():
    def reserve(longest):
        return budget_for(32_768, 500, longest, Settings()).reserve

    longest = longest_reply(0, 8000, stopped_by_window=False)
    assert reserve(longest_reply(0, 8000, stopped_by_window=True)) > reserve(longest) >= 8000
    for _ in range(100):
        longest = longest_reply(longest, 50, stopped_by_window=False)
    assert reserve(longest) == reserve(0)
