"""A command that changes nothing does not wait for the store's writer."""

import sqlite3
from contextlib import closing

import pytest

from chapters.conversation.identity import History, Scope
from chapters.conversation.message import Message
from chapters.features.steering import table
from chapters.features.steering.context import owner_context
from chapters.settings import Settings
from chapters.store import lineage
from chapters.store.database import DATABASE, Store

READING = {"help": "", "status": "", "segment": "", "scan": "m1-m2", "find": "parser", "list": ""}


def test_every_reading_command_is_tried():
    assert {verb for verb, command in table.COMMANDS.items() if command.readonly} == set(READING)


@pytest.mark.parametrize("verb", READING)
def test_a_reading_command_answers_while_another_process_writes(tmp_path, verb):
    store, settings = Store(tmp_path), Settings(window=8192)
    messages = [
        Message(role, "Parse.", wire=b'{"role":"%b","content":"Parse."}' % role.encode())
        for role in ("user", "assistant")
    ]
    conversation = lineage.identify(store, History(Scope("owner", "", "chat")), messages, 0).conversation
    table.run_line(owner_context(store, settings, conversation), "tag parser m1-m2")
    line = f"{verb} {READING[verb]}"
    expected = table.run_line(owner_context(store, settings, conversation), line)

    with closing(sqlite3.connect(tmp_path / DATABASE)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert table.run_line(owner_context(store, settings, conversation), line) == expected
        assert table.run_words(owner_context(store, settings, conversation), line.split()) == expected
