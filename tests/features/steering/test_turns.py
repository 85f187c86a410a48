"""Assigning turns to threads takes work in proportion to the turns."""

import json
import sys

import pytest

from chapters.conversation.message import Message, ToolCall
from chapters.features.steering import turns
from chapters.features.steering.state import State, Thread

PARSER = Thread("parser", ((1, 4),))


def conversation(count, answer):
    edit = ToolCall("call", "write", json.dumps({"path": "parser.py", "content": "pass"}))
    work = [Message("user", "Go on."), Message("assistant", calls=(edit,)), Message("tool", "ok", call_id="call")]
    return [message for turn in range(count) for message in (*work, Message("assistant", answer.format(turn)))]


def lines_run(function, *arguments):
    """A measure of work that, unlike time, is the same on every run."""
    lines = 0

    def trace(frame, event, argument):
        nonlocal lines
        lines += 1
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        function(*arguments)
    finally:
        sys.settrace(before)
    return lines


@pytest.mark.parametrize(
    ("state", "answer"),
    [
        (State(threads=(PARSER,), active="parser"), "Done."),
        (State(threads=(PARSER, Thread("docs", keywords=("readme",)))), "Done."),
        (State(), "TAG: parser"),
        (State(), "TAG: thread{}"),
    ],
    ids=["active", "matched by file", "tagged", "a thread for each turn"],
)
def test_four_times_the_turns_take_four_times_the_work(state, answer):
    short, long = conversation(50, answer), conversation(200, answer)
    threads = turns.settled(state, long).threads
    assert sum(last - first + 1 for thread in threads for first, last in thread.ranges) == len(long)
    assert lines_run(turns.settled, state, long) < 4.5 * lines_run(turns.settled, state, short)
