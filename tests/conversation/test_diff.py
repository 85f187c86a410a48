"""The runs that two sequences share."""

from hypothesis import given
from hypothesis import strategies as st

from chapters.conversation.diff import Run, shared_runs

ITEMS = st.lists(st.integers(0, 12), max_size=40)


@given(ITEMS, ITEMS)
def test_runs_are_equal_in_order_and_do_not_overlap(old, new):
    old_end = new_end = 0
    for run in shared_runs(old, new):
        assert run.old >= old_end and run.new >= new_end
        old_end, new_end = run.old + run.length, run.new + run.length
        assert old[run.old : old_end] == new[run.new : new_end] and old_end <= len(old)


def test_a_repeated_item_does_not_mislead():
    assert list(shared_runs("t1g2g3g4", "t3g4g5")) == [Run(0, 0, 1), Run(5, 1, 3)]


def test_every_other_item_may_differ():
    old = list(range(20_000))
    assert sum(run.length for run in shared_runs(old, [-1 if item % 2 else item for item in old])) == 10_000
