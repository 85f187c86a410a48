"""An old store is upgraded whole or not at all, and only by a command that may write."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chapters.errors import StoreError
from chapters.search import index
from chapters.store import catalog, migrations
from chapters.store.database import Store
from chapters.store.migrations import Migration
from chapters.store.verification import verify
from tests.cli.running import report
from tests.faults.test_disk import Unprivileged
from tests.formats.make import PROJECT, WINDOW
from tests.server.story import NEEDLE
from tests.support.chat import Harness, says, user
from tests.support.store import rows

V1 = Path(__file__).parents[1] / "formats" / "v1"
# Opens a store, and stops after the last migration's statements until a line comes in.
PAUSING = """
import sys
from pathlib import Path
from chapters.store import migrations
from chapters.store.database import Store

def apply(connection, apply=migrations.apply):
    connection.execute("PRAGMA cache_size = 1")  # so that uncommitted pages reach the disk
    apply(connection)
    print("migrated", flush=True)
    sys.stdin.readline()

migrations.apply = apply
print("opening", flush=True)
Store(Path(sys.argv[1]))
"""


@pytest.fixture
def old(store):
    shutil.unpack_archive(V1 / "store.zip", store)
    return store


def opening(store):
    source = Path(migrations.__file__).parents[3]
    process = subprocess.Popen(
        [sys.executable, "-c", PAUSING, store], cwd=source, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    assert process.stdout.readline() == "opening\n"
    return process


def layout(store):
    return rows(store, "PRAGMA user_version"), rows(store, "SELECT name, sql FROM sqlite_master ORDER BY name")


def assert_whole(opened):
    assert not verify(opened, index.is_intact).problems
    assert len(catalog.conversations(opened)) == 2
    assert opened.all("SELECT variant FROM views")


def test_an_upgraded_store_is_laid_out_as_a_new_one(old, tmp_path):
    assert_whole(Store(old))
    assert layout(old) == layout(Store(tmp_path / "new").root)
    assert rows(old, "PRAGMA user_version") == [{"user_version": 2}]


def test_a_kill_in_the_middle_leaves_the_old_store(old):
    before = layout(old)
    with opening(old) as process:
        assert process.stdout.readline() == "migrated\n"
        process.kill()
    assert layout(old) == before
    assert_whole(Store(old))


def test_two_processes_upgrade_it_once(old):
    with opening(old) as first:
        assert first.stdout.readline() == "migrated\n"
        with opening(old) as second:
            with pytest.raises(subprocess.TimeoutExpired):
                second.wait(0.3)
            first.communicate("\n")
            second.communicate("\n")
    assert (first.returncode, second.returncode) == (0, 0)
    assert_whole(Store(old))


def test_a_migration_that_fails_changes_nothing(old, monkeypatch):
    before = layout(old)
    monkeypatch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, Migration(2, "2-99", "DROP TABLE absent")])
    with pytest.raises(StoreError, match="absent"):
        Store(old)
    assert layout(old) == before


def test_a_migration_added_to_the_same_format_runs_once_and_earlier_code_refuses_the_store(store, monkeypatch):
    Store(store)
    script = "CREATE TABLE extra (text); -- one; two\nINSERT INTO extra VALUES ('a;b');\n-- The end."
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "MIGRATIONS", [*migrations.MIGRATIONS, Migration(2, "2-99-extra", script)])
        Store(store)
        Store(store)
    assert rows(store, "SELECT * FROM extra") == [{"text": "a;b"}]
    with pytest.raises(StoreError, match="2-99-extra"):
        Store(store)


def test_a_reader_leaves_it_old_and_follows_once_another_has_upgraded_it(old):
    before, reader = layout(old), Store(old, readonly=True)
    assert_whole(reader)
    assert report(old, "verify")["ok"]
    assert layout(old) == before
    with Store(old).transaction() as connection:
        connection.execute("UPDATE conversations SET title = 'later'")
    assert catalog.conversations(reader)[0].title == "later"


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
@pytest.mark.model(window=WINDOW)
def test_an_old_store_on_a_read_only_disk_is_served_and_left_alone(old, model):
    known = json.loads((V1 / "known.json").read_text())
    history = [*known["history"], says("You are welcome."), user("One more thing.")]
    for path in (old, *old.rglob("*")):
        path.chmod(path.stat().st_mode & 0o555)
    contents = {path: path.read_bytes() for path in old.rglob("*") if path.is_file()}
    with Unprivileged(model.url, old, "--project", PROJECT) as proxy, Harness(proxy.url, model) as harness:
        assert harness.ask(history).prompt[:-2] == known["prompt"]
        assert NEEDLE in harness.recall(history, query="ZEBRA_RETRY_LIMIT")
    assert {path: path.read_bytes() for path in old.rglob("*") if path.is_file()} == contents
