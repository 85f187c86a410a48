"""What users stored with any released version opens whole."""

import contextlib
import json
import shutil
import sqlite3
import tomllib
from pathlib import Path

import pytest

from chapters import settings
from tests.cli.running import ids, report, run
from tests.formats.make import DESCRIPTION, FAILURE, HELLO, LARGE_PICTURE, LATER, PROJECT, REVOKED, RULE, WINDOW
from tests.server.story import NEEDLE, picture
from tests.support.chat import Harness, says, user
from tests.support.proxy import Proxy
from tests.support.store import rows, sha256


@pytest.fixture(params=sorted(Path(__file__).parent.glob("v*")), ids=lambda path: path.name)
def version(request):
    return request.param


@pytest.fixture
def known(version):
    return json.loads((version / "known.json").read_text())


@pytest.fixture
def old(version, store, model):
    shutil.unpack_archive(version / "store.zip", store)
    return Proxy(model.url, store, "--project", PROJECT)


def printed(proxy, *words):
    done = proxy.cli(*words)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_store_gives_back_everything(old, known):
    printed(old, "verify")
    exported = json.loads(printed(old, "export", known["conversation"]))
    assert [item for items in exported["messages"] for item in items] == known["history"][1:]
    assert exported["chapters"]
    assert len(json.loads(printed(old, "list", "--json"))) == known.get("conversations", 2)
    assert NEEDLE in printed(old, "search", "ZEBRA_RETRY_LIMIT")
    assert [rule["text"] for rule in json.loads(printed(old, "rule", "list", "--json")) if rule["approved"]] == [RULE]


@pytest.mark.model(window=WINDOW)
def test_a_stored_conversation_goes_on_from_the_same_view(old, known, model):
    history = [*known["history"], says("You are welcome."), user("One more thing.")]
    with old, Harness(old.url, model) as harness:
        assert harness.ask(history).prompt[:-2] == known["prompt"]
        assert NEEDLE in harness.recall(history, query="ZEBRA_RETRY_LIMIT")
        assert "exports" in harness.ask([*history[:-1], user("::chapters list")]).text


def test_an_image_comes_back_and_is_forgotten_with_every_file(old, known, store):
    data = picture(1)[1]
    assert run(store, "show", known["conversation"], sha256(data)[:12]).stdout_bytes == data
    run(store, "prune", "--older-than", "0s")
    assert not list(store.glob("artifacts/*/*"))
    assert data[:32] not in (store / "store.db").read_bytes()


def test_the_files_of_a_version_1_image_are_still_checked_and_repaired(store):
    shutil.unpack_archive(Path(__file__).parent / "v1/store.zip", store)
    data = picture(1)[1]
    file = next(store.glob(f"artifacts/*/{sha256(data)}"))
    file.unlink()
    assert len(report(store, "verify", "--repair")["repaired"]) == 1
    assert file.read_bytes() == data


def test_the_version_2_store_has_all_that_its_format_adds(store, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "v1/store.zip", tmp_path / "v1")
    shutil.unpack_archive(Path(__file__).parent / "v2/store.zip", store)
    columns = """SELECT t.name AS tbl, c.name, ifnull(dflt_value, 'NULL') AS usual
        FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'"""
    before = rows(tmp_path / "v1", columns)
    added = [column for column in rows(store, columns) if column not in before]
    assert {"versions", "speeds", "descriptions", "requests", "artifacts"} < {column["tbl"] for column in added}
    used = "SELECT 1 FROM {tbl} WHERE {name} IS NOT {usual}"
    assert [f"{each['tbl']}.{each['name']}" for each in added if not rows(store, used.format(**each))] == []

    name = ids(store)[-1]
    assert run(store, "show", name, sha256(LARGE_PICTURE)[:12]).stdout_bytes == LARGE_PICTURE
    assert DESCRIPTION in run(store, "show", name, "m1").stdout
    exported = json.loads(run(store, "export", name).stdout)
    assert json.dumps(LATER) in json.dumps(exported["messages"])
    assert "The deploy is pending." in str(exported["versions"])
    stats = report(store, "stats", name)
    assert (stats["failed"], [pace["model"] for pace in stats["speeds"]]) == (1, ["local"])
    assert rows(store, "SELECT failure FROM requests WHERE failure != ''") == [{"failure": FAILURE}]
    assert {rule["text"]: rule["state"] for rule in report(store, "rule", "list")}[REVOKED] == "revoked"


def test_an_export_is_written_as_it_was(version, old, known):
    assert json.loads(printed(old, "export", known["conversation"])) == json.loads(
        (version / "export.json").read_text()
    )


def test_an_export_imports(version, proxy):
    printed(proxy, "import", version / "export.json", "--project", PROJECT)
    assert NEEDLE in printed(proxy, "search", "ZEBRA_RETRY_LIMIT")


def test_a_tape_replays(version, model, start_proxy):
    model.stop()
    for tape in (version / "hello.tape", *version.glob("hello.yaml")):
        with Harness(start_proxy(model.url, "--replay", tape).url, tools=None) as harness:
            assert harness.ask(HELLO).text == "Hello from the tape."


def test_every_setting_keeps_its_value(version):
    written = tomllib.loads((version / "settings.toml").read_text())
    del written["version"]
    loaded = settings.load({"config": version / "settings.toml"}, {})
    assert json.loads(json.dumps({name: getattr(loaded, name) for name in written})) == written


def test_a_newer_store_is_refused_by_name_and_left_alone(old, store):
    with contextlib.closing(sqlite3.connect(store / "store.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    before = (store / "store.db").read_bytes()
    for command in ("serve", "list", "prune"):
        refused = old.cli(command)
        assert refused.returncode != 0
        assert "format 99" in refused.stderr
    assert (store / "store.db").read_bytes() == before
