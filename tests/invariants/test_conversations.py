import pytest

from chapters.dialects import DIALECTS
from tests.invariants.changing import ChangingWorld
from tests.invariants.machine import converse


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_invariant_holds_after_every_request(dialect):
    tally = converse(dialect, examples=4, steps=12)
    assert tally["requests"] >= 40 and tally["continuations"] and tally["recalls"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_they_hold_for_harnesses_that_move_blank_and_drop_old_messages(dialect):
    tally = converse(dialect, examples=4, steps=12, kind=ChangingWorld)
    assert tally["requests"] >= 40 and tally["continuations"] and tally["changed"] >= 20
