"""Indexing the labels of chapters."""

import pytest

from chapters.conversation.identity import Scope
from chapters.search import index
from chapters.store.database import Store
from tests.benchmarks.big_store import add
from tests.support.chat import steps, user


@pytest.mark.parametrize("project", ["", "shop"])
@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE chapters SET labels = substr(labels, 2) WHERE rowid = 1",
        "UPDATE chapters SET labels = '[]' WHERE rowid = 1",
        "UPDATE chapters SET labels = replace(labels, 'title', 'tithe') WHERE rowid = 1",
        "UPDATE chapters SET labels = json_set(labels, '$.topics', 7) WHERE rowid = 1",
        "UPDATE chapters SET labels = json_set(labels, '$.id', 'other') WHERE rowid = 1",
        "INSERT INTO enrichments SELECT id, key, 'model', 0, '{', NULL FROM chapters WHERE rowid = 1",
    ],
)
def test_a_chapter_with_damaged_labels_is_logged_and_skipped(store, caplog, project, damage):
    opened = Store(store)
    add(opened, Scope("ann", project, "chat"), [user("Check."), *steps(3, lines=1)], chapter=2)
    with opened.transaction() as connection:
        connection.execute(damage)
    index.catch_up(opened)
    assert sorted(row["ref"] for row in opened.all("SELECT ref FROM notes")) == ["c2", "c3"]
    [logged] = caplog.messages
    assert "c0001-m1-m2" in logged
