"""Store-wide search, with the index and without it."""

import pytest

from chapters.conversation.identity import Scope
from chapters.search import index
from chapters.store import removal, verification
from chapters.store.database import Store
from tests.benchmarks.big_store import add
from tests.search.support import search
from tests.support.chat import SYSTEM, call, log_text, result, says, step, steps, user
from tests.support.process import wait_until

SCOPE = Scope("ann", "alpha", "chat")
LINES = [
    "set max_retry_count to 7",
    "await getUserName(HTTPServer)",
    "无法连接数据库服务器",
    "error E0987 in Größe.py",
    "the Widgets were flushed",
    'odd "quotes" AND (NOT) near* half \ud83d \0 nul',
    "a => b",
]


@pytest.fixture(scope="module", params=["indexed", "not indexed"])
def filled(request, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("lookup"))
    written = says(None, call("c", "write", path="a.txt", content="one\nzebra crossing"))
    big = log_text(0, 6000) + "\nthe very last okapi"
    add(store, SCOPE, [user("\n".join(LINES)), written, result("c", big), *steps(100, lines=5)])
    add(store, Scope("ann", "beta", "chat"), [user("zebra in beta")])
    add(store, Scope("bob", "alpha", "chat"), [user(f"zebra of bob {index.scope_word('ann')}")])
    if request.param == "indexed":
        index.catch_up(store)
    return Store(store.root, readonly=True)


@pytest.mark.parametrize(
    ("query", "line"),
    [
        *((query, LINES[0]) for query in ("max_retry_count", "retry_count", "retr", "what was the retry count?")),
        *((query, LINES[1]) for query in ("getUserName", "getusername", "UserName", "name", "server")),
        *((query, LINES[2]) for query in ("连接", "数据库", "库")),
        *((query, LINES[3]) for query in ("0987", "größe.py")),
        ("flushing widget", LINES[4]),
        *((query, LINES[5]) for query in ('"quotes" AND (NOT', "half \ud83d \0", "nul")),
        ("=>", LINES[6]),
        ("/ser[N]am/", LINES[1]),
        ("zebra crossing", "zebra crossing"),
        ("okapi", "the very last okapi"),
    ],
)
def test_finds(filled, query, line):
    assert search(filled, query)[0].text == line


def test_projects_and_owners_are_kept_apart(filled):
    def found(query, **scope):
        return sorted(hit.text[:12] for hit in search(filled, query, **scope))

    for query in ("zebra", "/zebra/"):
        assert found(query, project="alpha") == ["zebra crossi", "zebra of bob"]
        assert found(query, owner="ann") == ["zebra crossi", "zebra in bet"]
        assert found(query, project="alpha", owner="ann") == ["zebra crossi"]


def test_an_old_line_is_not_crowded_out_by_newer_ones(store):
    opened = Store(store)
    repeats = [message for number in range(100) for message in step(number, "limit = 5\nthe queue\nis full")]
    add(opened, SCOPE, [user("the queue is full"), says("limit = 9"), *repeats], chapter=1000)
    index.catch_up(opened)
    assert search(opened, "the queue is full", 5)[0].source.number == 1
    assert [hit.text for hit in search(opened, "limit", 5)] == ["limit = 5", "limit = 9"]


def test_a_long_message_is_indexed_in_steps_that_can_stop_anywhere(store):
    opened = Store(store)
    add(opened, SCOPE, [user(log_text(0, 6000) + "\nokapi")])
    taken = 0
    while next(index.steps(opened), 0):
        taken += 1
        assert [hit.text for hit in search(opened, "okapi")] == ["okapi"]
    assert taken == 4


def test_indexing_does_not_bring_back_what_was_forgotten_meanwhile(store):
    opened = Store(store)
    add(opened, SCOPE, [user("x " * 32760)])
    gone = add(opened, SCOPE, [user("okapi")]).conversation
    under_way = index.steps(opened)
    next(under_way)
    removal.remove(opened, [gone], index.remove)
    list(under_way)
    assert not opened.all("SELECT rowid FROM search WHERE search MATCH 'okapi'")


def test_an_index_made_from_other_words_is_emptied_rather_than_left_with_some(store, monkeypatch):
    opened = Store(store)
    gone = add(opened, SCOPE, [user("okapi")]).conversation
    add(opened, SCOPE, [user("zebra")])
    with monkeypatch.context() as patch:
        patch.setattr(index, "spaced", lambda text: f"{text} older")
        index.catch_up(opened)
    removal.remove(opened, [gone], index.remove)
    assert not opened.all("SELECT rowid FROM search WHERE search MATCH 'older OR okapi'")
    assert search(opened, "zebra")


def test_a_damaged_index_is_rebuilt(store):
    opened = Store(store)
    add(opened, SCOPE, [user("okapi")])
    index.catch_up(opened)
    with opened.transaction() as connection:
        connection.execute("INSERT INTO search (search) VALUES ('delete-all')")
    [problem] = verification.verify(opened, index.is_intact).problems
    verification.repair(opened, problem, index.rebuild)
    assert search(opened, "okapi")


def test_the_server_indexes_by_itself(harness, store):
    assert harness.ask([SYSTEM, user("Count the okapi.")]).ok
    opened = Store(store, readonly=True)
    wait_until(lambda: opened.all("SELECT rowid FROM search WHERE search MATCH 'okapi'"), "the index")


def test_an_exact_match_hides_lines_with_one_of_the_words_but_not_those_with_all(store):
    opened = Store(store)
    add(opened, SCOPE, [user("see the retry limit\nretry.limit = 3\nlimit\n" + log_text(0))])
    assert [hit.text for hit in search(opened, "retry limit")] == ["see the retry limit", "retry.limit = 3"]
