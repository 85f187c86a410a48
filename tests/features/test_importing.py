import gzip
import json
import re

import pytest
from click.testing import CliRunner

from chapters.cli import main
from tests.features.support import work
from tests.features.transcripts.logs import FILES
from tests.support.chat import SYSTEM, steps, user
from tests.support.proxy import Proxy

MESSAGES = [SYSTEM, *work("Fix the café's invoice.", "half an emoji: \ud83d")]


@pytest.fixture
def importing(tmp_path, store):
    def run(data, *flags):
        (file := tmp_path / "transcript.json").write_bytes(data if isinstance(data, bytes) else data.encode())
        return Proxy("", store).cli("import", file, "--json", "--project", "shop", *flags)

    return run


def test_each_shape_of_a_transcript_is_the_same_conversation(importing):
    shapes = [
        json.dumps(MESSAGES),
        json.dumps({"model": "local", "messages": MESSAGES}, indent=2).encode("utf-16"),
        "\r\n".join(map(json.dumps, MESSAGES)).encode("utf-8-sig"),
    ]
    [only] = {importing(shape).stdout for shape in shapes}
    assert (json.loads(only)["messages"], json.loads(only)["chapters"]) == (4, 1)


def test_an_export_keeps_its_messages_and_chapter_ends(importing, there, store):
    name = there.hold([user("Check all."), *steps(12, lines=10), *work("Half: \ud83d")], chapter_tokens=600)
    exported = Proxy("", there.store.root).cli("export", name).stdout
    imported = json.loads(importing(exported).stdout)["conversation"]
    first, second = json.loads(exported), json.loads(Proxy("", store).cli("export", imported).stdout)
    assert second["messages"] == first["messages"]
    assert len(first["chapters"]) > 2
    assert [each["last"] for each in second["chapters"]] == [each["last"] for each in first["chapters"]]
    assert Proxy("", store).cli("verify").returncode == 0


def test_it_goes_to_the_only_key_or_to_the_one_named(importing, here):
    here.hold(work("Ann's work."), key="ann")
    importing(json.dumps(work("The first import.")))
    assert "The first import." in here.ask("ann", query="import")
    here.hold(work("Bob's work."), key="bob")
    assert "--key-of" in importing(json.dumps(work("The second import."))).stderr
    importing(json.dumps(work("The second import.")), "--api-key", "bob")
    assert "second" in here.ask("bob", query="import")
    assert "second" not in here.ask("ann", query="import")


@pytest.mark.parametrize("kind", FILES)
def test_a_harnesss_log_can_be_searched_and_importing_it_again_adds_nothing(importing, store, kind):
    first, again = (json.loads(importing(data).stdout) for data in (FILES[kind], gzip.compress(FILES[kind].encode())))
    assert (first["messages"], first) == (5, again)
    assert Proxy("", store).cli("search", "alpha").stdout == f"{first['conversation']}/m3:1: alpha\n"


def test_several_files_and_standard_input_go_in_together(tmp_path, store):
    (tmp_path / "pi.jsonl").write_text(FILES["pi"] + '{"type": "mes', encoding="utf-8")
    done = CliRunner().invoke(main, ["import", str(tmp_path / "pi.jsonl"), "-", "--store", store], input=FILES["codex"])
    assert re.findall(r"5 messages in 1 chapter from (.+)\.", done.stdout) == ["pi.jsonl", "standard input"]
    assert done.stderr == "pi.jsonl: Line 8 breaks off, so it is left out.\n"


def test_a_refusal_makes_no_store(importing, store):
    done = importing("[")
    assert (done.returncode, store.exists()) == (1, False)
    assert "line 1" in done.stderr
