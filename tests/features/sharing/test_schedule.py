"""When the server syncs."""

from chapters.features.sharing.background import Schedule


def test_changes_are_debounced_but_not_for_ever():
    schedule = Schedule()
    schedule.observe("at the start", 100)
    assert schedule.due <= 100
    schedule.ran(True, 100)
    assert schedule.due == 400
    for second in range(110, 200):
        schedule.observe(second, second)
        assert schedule.due == min(second + 3, 170)


def test_failures_back_off_whatever_changes():
    schedule, waits = Schedule(), []
    for attempt in range(8):
        schedule.ran(False, 0)
        schedule.observe(attempt, 0)
        waits.append(schedule.due)
    assert waits == [5, 10, 20, 40, 80, 160, 300, 300]
