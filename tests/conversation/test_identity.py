"""What makes two messages the same one."""

import json

import pytest

from chapters.conversation.identity import Scope, extend
from chapters.dialects.chat import read_message
from tests.support.chat import call, result, says, user

ROOT = Scope("owner", "project", "chat").root


def key(*messages, root=ROOT):
    for message in messages:
        root = extend(root, read_message(json.dumps(message).encode()))
    return root


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (user("Go."), user([{"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral"}}])),
        (user("Go."), user("Go.\n<system-reminder>It is late.</system-reminder>")),
        (says("Yes."), says("Yes.", reasoning_content="Is it?")),
        (says(None, call("a", "edit", old="x", new="y")), says("", call("a", "edit", new="y", old="x"))),
    ],
)
def test_the_same_meaning_is_the_same_message(one, other):
    assert key(one) == key(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (user("Go."), user("go.")),
        (user("Go."), says("Go.")),
        (user("a b"), user("a  b")),
        (user("Half \ud83d"), user("Half \ud83e")),
        (user("Why <system-reminder>a</system-reminder>?"), user("Why <system-reminder>b</system-reminder>?")),
        (result("a", "bc"), result("ab", "c")),
        (says(None, call("a", "read", path="1")), says(None, call("a", "read", path=1))),
        (says(None, call("a", "read")), says(None, call("b", "read"))),
    ],
)
def test_any_other_difference_counts(one, other):
    assert key(one) != key(other)


def test_a_key_stands_for_the_whole_history_and_its_scope():
    assert key(user("a"), says("c")) != key(user("b"), says("c"))
    scopes = [Scope("owner", "project", "chat"), Scope("other", "project", "chat"), Scope("owner", "other", "chat")]
    assert len({key(user("a"), root=scope.root) for scope in scopes}) == 3
