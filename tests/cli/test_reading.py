"""`list`, `show`, `search`, `export` and `verify`, on a store that a running proxy has written."""

import base64
import hashlib
import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from chapters.cli import output
from chapters.conversation.identity import History, Scope, fingerprint
from chapters.dialects import DIALECTS
from chapters.store import lineage
from chapters.store.database import Store
from tests.cli.running import ids, report, run
from tests.support.chat import SYSTEM, TOOLS, Harness, log_text, says, step, steps, user
from tests.support.model import ModelServer
from tests.support.proxy import Proxy

HOSTILE = "[bold]red[/bold] \x1b]0;title\x07\x1b[2J \x00 half \ud83d\r\nsecond line"
BIG = log_text("big", 3000, needle="FATAL: the walrus is full")
PICTURE = bytes(range(256))
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{base64.b64encode(PICTURE).decode()}"}}
TRUNK = [
    *(SYSTEM, user([{"type": "text", "text": "Fix the [red]build\x1b[0m."}, IMAGE])),
    *(*step(100, HOSTILE), *step(101, BIG), *steps(12), says("Fixed."), user("Now the docs.")),
]
BRANCH = [*TRUNK[:-1], user("Now the changelog.")]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root = tmp_path_factory.mktemp("served") / "store"
    with ModelServer(window=8192) as model, Proxy(model.url, root) as proxy, Harness(proxy.url, model) as harness:
        harness.play(TRUNK)
        assert harness.ask(BRANCH).ok
        with Harness(f"{proxy.url}/p/other", model) as other:
            assert other.ask([SYSTEM, user("Feed the walrus.")]).ok
        yield root


@pytest.fixture
def trunk(served):
    return ids(served)[1]


@pytest.fixture
def copy(served, store):
    shutil.copytree(served, store, ignore=shutil.ignore_patterns("store.db*"))
    with closing(sqlite3.connect(served / "store.db")) as old, closing(sqlite3.connect(store / "store.db")) as new:
        old.backup(new)
    return store


def test_list_puts_branches_under_their_trunk_and_filters_by_project(served):
    other, trunk, branch = report(served, "list")
    assert (branch["parent"], branch["fork"]) == (trunk["id"], len(TRUNK) - 2)
    assert report(served, "list", "--project", "other") == [other]
    table = run(served, "list").stdout
    assert f"  {branch['id']}" in table
    assert "[red]build" in table
    assert "\x1b" not in table


def test_piped_text_is_exact(served, trunk):
    assert run(served, "show", f"{trunk}/m3").stdout_bytes == HOSTILE.encode("utf-8", "surrogatepass")
    assert report(served, "show", trunk[:7], "m3")["text"] == HOSTILE
    assert run(served, "show", "m3", "--lines", "2").stdout == "second line"


def test_a_terminal_is_shown_escape_codes_and_never_sent_them(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output.print_text(HOSTILE + "\rover\x9b")
    shown = r"[bold]red[/bold] \x1b]0;title\x07\x1b[2J \x00 half \ud83d" + "\r\nsecond line" + r"\rover\x9b" + "\n"
    assert capsys.readouterr().out == shown


def test_artifacts_come_back_byte_for_byte(served):
    for data in (PICTURE, BIG.encode()):
        assert run(served, "show", hashlib.sha256(data).hexdigest()[:12]).stdout_bytes == data


def test_a_branch_shows_the_chapters_it_inherits(served, trunk):
    branch = ids(served)[2]
    about = report(served, "show", trunk)
    assert about["branches"] == [branch]
    assert about["chapters"][0] == report(served, "show", branch)["chapters"][0]
    first = next(served.glob(f"chapters/{trunk}/c0001-*")).read_bytes()
    assert run(served, "show", "c1").stdout_bytes == run(served, "show", f"{branch}/c1").stdout_bytes == first


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["show", "m1"], "Several conversations have m1"),
        (["show", "m9999"], "No conversation has"),
        (["show", "nobody"], "There is no conversation"),
        (["show", ""], "There is no conversation"),
        (["show", "m3", "--lines", "9-12"], "has lines 1-2"),
        (["search", " "], "empty"),
        (["search", "/(/"], "not a valid regex"),
        (["search", "x" * 2000], "1,000 characters"),
    ],
)
def test_mistakes_are_explained(served, words, says):
    assert says in run(served, *words, status=1).stderr


def test_no_command_makes_a_store(store):
    for words in (["list"], ["verify", "--repair"], ["prune", "--older-than", "1d"], ["forget", "x"]):
        assert "There is no store" in run(store, *words, status=1).stderr
    assert not store.exists()


def test_search_leads_to_the_line(served, trunk):
    best = report(served, "search", "walrus", "full")[0]
    assert run(served, "show", best["source"], "--lines", best["line"]).stdout == "FATAL: the walrus is full"
    assert run(served, "search", "walrus", "--project", "other").stdout == f"{ids(served)[0]}/m1:1: Feed the walrus.\n"
    assert [hit["conversation"] for hit in report(served, "search", "walrus", "--in", trunk)] == [trunk]


def test_an_export_holds_the_conversation_as_it_was_sent(served, tmp_path):
    file = tmp_path / "branch.json"
    run(served, "export", ids(served)[2], "-o", file)
    exported = json.loads(file.read_bytes())
    assert (exported["kind"], exported["format"], exported["tools"]) == ("chapters-export", 1, TOOLS)
    assert exported["system"] + [item for items in exported["messages"] for item in items] == BRANCH
    assert "## m1 user" in exported["chapters"][0]["markdown"]
    assert hashlib.sha256(PICTURE).hexdigest() in [each["sha256"] for each in exported["artifacts"]]
    assert "exists" in run(served, "export", ids(served)[0], "-o", file, status=1).stderr


def test_files_are_repaired_only_on_request(copy):
    assert report(copy, "verify")["ok"]
    chapter, artifact = next(copy.glob("chapters/*/c0001-*")), next(copy.glob("artifacts/*/*"))
    written = chapter.read_bytes(), artifact.read_bytes()
    chapter.write_text("edited")
    artifact.unlink()

    assert len(report(copy, "verify", status=1)["problems"]) == 2
    shown = run(copy, "show", "c1")
    assert shown.stdout_bytes == written[0]
    assert "damaged" in shown.stderr
    assert chapter.read_text() == "edited"
    assert len(report(copy, "verify", "--repair")["repaired"]) == 2
    assert (chapter.read_bytes(), artifact.read_bytes()) == written


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        ("DELETE FROM messages WHERE number = 4", "the message before it is missing"),
        ("UPDATE messages SET body = (SELECT body FROM messages WHERE number = 7) WHERE number = 9", "m9: its text"),
        ("UPDATE blobs SET data = x'00'", "the database's copy is missing or altered"),
        ("DELETE FROM artifacts", "it cites artifact"),
        ("DELETE FROM chapters WHERE previous IS NULL", "chapter"),
        ("DELETE FROM views WHERE id = 1", "the view that it grew from is missing"),
        ("DELETE FROM conversations WHERE parent IS NOT NULL", "its conversation is missing"),
    ],
)
def test_verify_finds_damage_in_the_database(copy, damage, says):
    with closing(sqlite3.connect(copy / "store.db")) as connection, connection:
        connection.execute(damage)
    assert says in run(copy, "verify", "--repair", status=1).stdout


def test_verify_finds_overwritten_pages(copy):
    with closing(sqlite3.connect(copy / "store.db")) as connection:
        (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = 'views'").fetchone()
    with (copy / "store.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096 * 3)
    assert not report(copy, "verify", status=1)["ok"]


@pytest.mark.parametrize(
    ("dialect", "items"),
    [
        (
            "messages",
            [
                {"role": "user", "content": "Look."},
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": n, "name": "ls", "input": {}} for n in "ab"],
                },
                {
                    "role": "user",
                    "content": [
                        *({"type": "tool_result", "tool_use_id": n, "content": f"okapi {n}"} for n in "ab"),
                        {"type": "text", "text": "And then?"},
                    ],
                },
            ],
        ),
        (
            "responses",
            [
                {"role": "user", "content": "Look."},
                *({"type": "function_call", "call_id": n, "name": "ls", "arguments": "{}"} for n in "ab"),
                *({"type": "function_call_output", "call_id": n, "output": f"okapi {n}"} for n in "ab"),
                {"role": "user", "content": "And then?"},
            ],
        ),
    ],
)
def test_other_apis_are_verified_searched_and_exported(store, dialect, items):
    def read(items):
        return [message for _, message in DIALECTS[dialect].read([json.dumps(item).encode() for item in items])]

    history = lineage.identify(Store(store), History(Scope("ann", "", dialect)), read(items), 1)
    assert report(store, "verify")["ok"]
    assert [hit["number"] for hit in report(store, "search", "okapi")] == [4, 3]
    exported = json.loads(run(store, "export", history.conversation).stdout)["messages"]
    again = read([item for items in exported for item in items])
    assert list(map(fingerprint, again)) == list(map(fingerprint, history.messages))
