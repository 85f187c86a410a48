"""A damaged store is reported, and never replaced or served as if it were sound."""

import json
import random
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from chapters.cli import main
from chapters.errors import StoreError
from chapters.store import blobs
from chapters.store.database import Store
from tests.cli.running import report, run
from tests.server.story import NEEDLE, START, long_history
from tests.support.chat import Harness, log_text, step
from tests.support.model import ModelServer
from tests.support.proxy import Proxy

KEPT = Path(__file__).parents[1] / "formats" / "v1"
HISTORY = [*long_history(), *step(50, log_text("huge", 2000))]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    root = tmp_path_factory.mktemp("sound") / "store"
    with ModelServer() as model, Proxy(model.url, root) as proxy, Harness(proxy.url, model) as harness:
        harness.play(HISTORY, start=len(HISTORY) - 6)
        assert proxy.stop() == 0
    change(root, "PRAGMA wal_checkpoint(TRUNCATE)")
    return root


@pytest.fixture
def store(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "store")


def change(store, sql):
    with closing(sqlite3.connect(store / "store.db")) as connection, connection:
        connection.execute(sql)


def files_in(store):
    found = (path for path in store.rglob("*") if path.is_file() and not path.name.endswith(("-wal", "-shm")))
    return {path.relative_to(store): path.read_bytes() for path in found}


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda path: path.write_bytes(b"Not a database. " * 1000), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "is damaged"),
        (lambda path: path.write_bytes(b""), "is damaged"),
        (lambda path: path.unlink(), "has no store.db"),
    ],
    ids=["overwritten", "cut short", "emptied", "deleted"],
)
def test_the_proxy_does_not_start_afresh_over_a_ruined_database(store, model, start_proxy, damage, says):
    damage(store / "store.db")
    before = files_in(store)
    with pytest.raises(RuntimeError, match=says) as failure:
        start_proxy(model.url)
    assert "Traceback" not in str(failure.value)
    assert files_in(store) == before


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE views SET entries = substr(entries, 1, 20)",
        "UPDATE views SET gauge = substr(gauge, 2)",
        "DELETE FROM views WHERE parent IS NULL",
        "UPDATE chapters SET labels = substr(labels, 2)",
        "UPDATE chapters SET labels = replace(labels, 'title', 'tithe')",
    ],
)
def test_a_conversation_with_a_damaged_view_is_refused_and_others_go_on(store, model, start_proxy, damage):
    change(store, damage)
    with Harness(start_proxy(model.url).url, model) as harness:
        outcome = harness.ask([*HISTORY, *step(51)])
        assert (outcome.status, outcome.rounds) == (507, []), outcome
        assert "is damaged" in outcome.error["message"]
        assert harness.ask(START).ok
    assert not report(store, "verify", status=1)["ok"]


def test_the_database_alone_gives_back_every_file(store, tmp_path, model, start_proxy):
    restored = tmp_path / "restored"
    restored.mkdir()
    shutil.copy(store / "store.db", restored)
    assert not report(restored, "verify", status=1)["ok"]
    assert report(restored, "verify", "--repair")["ok"]
    for folder in ("chapters", "artifacts"):
        assert files_in(restored / folder) == files_in(store / folder) != {}
    with Harness(start_proxy(model.url, store=restored).url, model) as harness:
        assert NEEDLE in harness.recall(HISTORY, ref="c1", query="ZEBRA")


def test_an_altered_byte_is_either_found_or_changes_no_archived_text(tmp_path):
    """On the kept store, whose bytes are the same in every run."""

    def texts():
        exported = json.loads(run(tmp_path, "export", name).stdout_bytes)
        return exported["system"], exported["messages"], [chapter["markdown"] for chapter in exported["chapters"]]

    shutil.unpack_archive(KEPT / "store.zip", tmp_path)
    change(tmp_path, "PRAGMA wal_checkpoint(TRUNCATE)")
    name, database = json.loads((KEPT / "known.json").read_text())["conversation"], tmp_path / "store.db"
    intact, data, pick, found = texts(), database.read_bytes(), random.Random(0), 0
    places = pick.sample([at for at in range(100, len(data)) if data[at]], 40)
    for at, bit in [*((at, pick.randrange(8)) for at in places), (data.index(b"TABLE messages"), 7)]:
        database.write_bytes(data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :])
        verified = CliRunner().invoke(main, ["verify", "--store", str(tmp_path)], catch_exceptions=False)
        found += bool(verified.exit_code)
        assert verified.exit_code or texts() == intact, at
    assert found > 10


def test_a_stored_message_with_an_altered_byte_is_never_read_as_other_text(store):
    opened = Store(store, readonly=True)
    body = opened.one("SELECT body FROM messages WHERE number = 5")[0]
    intact = blobs.unpack(opened, body)
    for at in range(len(body)):
        with suppress(StoreError):
            assert blobs.unpack(opened, body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :]) == intact
