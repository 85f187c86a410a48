"""The registry of harnesses, and the wordings that `habits` takes from it."""

import pkgutil

import pytest

from chapters import harnesses
from chapters.conversation import habits
from chapters.conversation.message import Message
from chapters.harnesses import HARNESSES


def test_every_module_is_registered_under_names_of_its_own():
    modules = {module.name for module in pkgutil.iter_modules(harnesses.__path__)} - {"base"}
    names = [name for harness in HARNESSES for name in (harness.name, *harness.aliases)]
    assert len(modules) == len(HARNESSES)
    assert len(set(names)) == len(names)


def test_harnesses_that_share_an_opening_share_its_closing():
    blocks = {block for harness in HARNESSES for block in harness.blocks}
    assert len(dict(blocks)) == len(blocks)


@pytest.mark.parametrize(("opening", "closing"), sorted({block for harness in HARNESSES for block in harness.blocks}))
def test_a_block_is_not_part_of_the_request(opening, closing):
    block = f"{opening} Some context. {closing}"
    assert habits.split_injected(f"Fix it.\n{block}") == ("Fix it.", [block])


@pytest.mark.parametrize(
    "text",
    [
        "OBSERVATION: 3 passed",
        "<returncode>0</returncode>",
        "<tool_response>\nok",
        "[read_file for 'a.py'] Result:\nx = 1",
        "I ran this command:\n\nmake\n\nAnd got this output:\n\nok",
        "Attached image(s) from tool result:",
        "Attached media from tool result:",
    ],
)
def test_output_in_the_user_role_is_recognised_only_at_the_start(text):
    assert habits.is_output(Message("user", f"\n{text}"))
    assert not habits.is_output(Message("user", f"Why does it say {text}"))
