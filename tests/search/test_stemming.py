"""A word finds its inflections."""

import pytest

from chapters.conversation.identity import Scope
from chapters.search import index
from chapters.search.passages import passages_for
from chapters.search.stemming import search_prefix
from chapters.store.database import Store
from tests.benchmarks.big_store import add
from tests.search.support import search
from tests.support.chat import user

PAIRS = [
    ("retry", "retries"),
    ("retries", "retry"),
    ("tables", "table"),
    ("running", "running"),
    ("helpful", "helpful"),
]


@pytest.mark.parametrize(("asked", "written"), PAIRS)
def test_search_and_excerpts_agree(store, asked, written):
    opened, line = Store(store), f"see the {written} here"
    add(opened, Scope("ann", "", "chat"), [user(line)])
    index.catch_up(opened)
    assert [hit.text for hit in search(opened, asked)] == [line]
    assert [passage.text for passage in passages_for(f"Which {asked}?", [(1, line)])] == [line]


def test_short_words_and_the_start_of_an_identifier_stay_whole():
    words = ["uses", "max_retries", "settings", "e0987", "größe"]
    assert list(map(search_prefix, words)) == ["uses", "max_retr", "setti", "e0987", "größe"]
