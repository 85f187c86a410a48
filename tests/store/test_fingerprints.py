"""Stored keys stay what they were, whatever the proxy learns about harnesses."""

import pytest

from chapters.conversation import habits, identity
from chapters.conversation.identity import Scope, extend, fingerprint
from chapters.conversation.message import Media, Message, ToolCall
from chapters.errors import StoreError
from chapters.search import index
from chapters.store import lineage
from chapters.store.database import Store
from chapters.store.verification import verify
from tests.benchmarks.big_store import add
from tests.support.chat import says, user

SCOPE = Scope("o", "p", "chat")
TAGGED = [user("Hi.\n<new-tag>a</new-tag>"), says("Hello.")]
RELEASED_KEYS = [
    ("user", "Hi.", "e41111fbcb8e"),
    ("user", "Hi.\n<system-reminder>a</system-reminder>", "e41111fbcb8e"),
    ("user", "<environment_details>a</environment_details>\n<turn-context>b</turn-context>", "107d8a65e319"),
    ("user", "Hi.\n<new-tag>a</new-tag>", "be8160593a0a"),
    ("user", "Hi.\n<system-reminder>open", "2e6cde55cb06"),
    ("tool", "Hi.", "5abfb4dcecb7"),
    ("tool", "Hi.\n<system-reminder>a</system-reminder>", "5abfb4dcecb7"),
    ("tool", "<environment_details>a</environment_details>\n<turn-context>b</turn-context>", "e728de6daa97"),
    ("tool", "Hi.\n<new-tag>a</new-tag>", "735284d52d3b"),
    ("tool", "Hi.\n<system-reminder>open", "834c8a7e58c6"),
]


@pytest.mark.parametrize(("role", "text", "key"), RELEASED_KEYS)
def test_version_1_gives_the_keys_of_the_first_release(role, text, key):
    assert extend(SCOPE.root, Message(role, text), 1).hex().startswith(key)


def test_version_1_of_calls_and_media():
    message = Message(
        "assistant", " t ", (ToolCall("i", "n", '{"b": 1,"a":"é"}'),), media=(Media("m", "s", False, {}),)
    )
    assert fingerprint(message, 1).hex() == "0cc953e355fc6307e386b06c7b8c8983"


@pytest.mark.parametrize(
    "block",
    [
        *(f"<{tag}>a</{tag}>" for tag in ("environment_context", "user_instructions", "turn-context")),
        "# AGENTS.md instructions a</INSTRUCTIONS>",
        "\n# *SEARCH/REPLACE block* Rules: a",
        "\n# File editing rules:\n\nReturn edits similar to unified diffs a",
        "\nTo suggest changes to a file you MUST return the entire content a",
    ],
)
def test_version_1_leaves_out(block):
    assert fingerprint(Message("user", f"Hi.\n{block}"), 1) == fingerprint(Message("user", "Hi."), 1)


def test_a_newly_known_tag_changes_no_key(store, monkeypatch):
    opened = Store(store)
    before = add(opened, SCOPE, TAGGED)
    monkeypatch.setattr(habits, "split_injected", lambda text: (text.partition("\n<new-tag>")[0], []))
    assert habits.request_in(before.messages[0]) == "Hi."
    assert add(opened, SCOPE, TAGGED).keys == before.keys
    assert not verify(opened, index.is_intact).problems


def test_a_second_version_applies_to_new_stores_only(tmp_path, monkeypatch):
    before = add(Store(tmp_path / "old"), SCOPE, TAGGED)
    with monkeypatch.context() as patch:
        patch.setitem(identity.FINGERPRINTS, 2, lambda message: message.text.encode())
        for name, version in ("old", 1), ("new", 2):
            opened = Store(tmp_path / name)
            start = lineage.load(opened, add(opened, SCOPE, TAGGED).conversation)
            grown = add(opened, SCOPE, [*TAGGED, user("More.")])
            assert (opened.fingerprint_version, grown.conversation) == (version, start.conversation)
            assert (start.keys == before.keys) == (version == 1)
            assert start.key_after(grown.messages[-1]) == grown.tip
            assert not verify(opened, index.is_intact).problems
    with pytest.raises(StoreError, match="fingerprint version 2"):
        Store(tmp_path / "new")
