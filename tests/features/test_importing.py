import json
from io import BytesIO

import pytest

from chapters.errors import ChaptersError
from chapters.features.importing import read
from tests.features.support import work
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


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ('[{"role": "user"', "line 1"),
        ('{"role": "user"}\n{"role": "user"}\n{"role": }', "line 3"),
        ('{"choices": []}', "no list of messages"),
        ('[{"role": "user", "content": "Hi"}, {"content": "no role"}]', "in m2"),
        ('[{"role": "user", "text": "Hi"}]', "m1 has no 'content'"),
        ('[{"role": "assistant", "content": [{"type": "tool_use", "id": "a"}]}]', "'tool_use' block"),
        ("\n", "is empty"),
        (json.dumps([SYSTEM]), "no messages after"),
        ('{"kind": "chapters-export", "format": 2}', "format 1"),
        ('{"kind": "chapters-export", "format": 1}', "incomplete"),
    ],
)
def test_a_bad_file_is_refused(data, reason):
    (file := BytesIO(data.encode())).name = "transcript.json"
    with pytest.raises(ChaptersError, match=reason):
        read(file)


def test_a_refusal_makes_no_store(importing, store):
    done = importing("[")
    assert (done.returncode, store.exists()) == (1, False)
    assert "line 1" in done.stderr
