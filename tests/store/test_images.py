"""An image is stored once, and comes back as it was sent."""

import base64
import json

import pytest

from chapters import codec
from chapters.store import blobs
from chapters.store.database import Store
from tests.cli.running import ids, report, run
from tests.cli.test_removing import execute
from tests.server.story import TASK, picture
from tests.support.chat import SYSTEM, Harness, says, steps, user
from tests.support.store import rows, sha256

PART, DATA = picture(1, 200_000)
ENCODED = base64.b64encode(DATA).decode()
HISTORY = [SYSTEM, user([{"type": "text", "text": "See this."}, PART]), says("Seen."), user(TASK), *steps(20)]


def test_every_api_shares_one_copy_until_the_last_is_forgotten(proxy, model, store):
    for dialect in ("chat", "messages", "responses"):
        with Harness(proxy.url, model, dialect=dialect) as harness:
            assert ENCODED not in json.dumps(harness.ask(HISTORY).prompt)
            assert "image/png, 200,000 bytes" in harness.recall(HISTORY, ref=sha256(DATA)[:12])
    proxy.stop()
    assert [row["sha"] for row in rows(store, "SELECT sha FROM blobs WHERE length(data) > 50000")] == [sha256(DATA)]
    assert not list(store.glob(f"artifacts/*/{sha256(DATA)}"))
    for name in ids(store):
        assert report(store, "verify")["ok"]
        assert run(store, "show", name, f"sha256:{sha256(DATA)}").stdout_bytes == DATA
        assert ENCODED in run(store, "export", name).stdout
        run(store, "forget", name)
    left = b"".join(file.read_bytes() for file in store.rglob("*") if file.is_file())
    assert not [start for start in range(0, len(DATA), 1000) if DATA[start : start + 32] in left]


def test_verify_names_an_image_that_is_gone(harness, store):
    harness.ask(HISTORY)
    execute(store, f"DELETE FROM blobs WHERE sha = '{sha256(DATA)}'")
    said = run(store, "verify", "--repair", status=1).stdout
    assert f"artifact {sha256(DATA)[:12]}" in said and "/m1" in said


@pytest.mark.parametrize(
    "text",
    [
        ENCODED,
        ENCODED.rstrip("="),
        ENCODED[:-2] + "B=",  # decodes, with bits that encoding would not set
        base64.encodebytes(DATA).decode(),
        base64.urlsafe_b64encode(DATA).decode(),
        f"{ENCODED} é\ud83d",
    ],
    ids=["plain", "unpadded", "stray bits", "wrapped", "url-safe", "not ascii"],
)
def test_base64_comes_back_in_the_spelling_that_it_had(store, text):
    opened = Store(store)
    value = [{"data": text, "url": f"data:image/png;name=图;base64,{text}", "text": text}]
    with opened.transaction() as connection:
        _, body = blobs.pack(codec.dumps(value)).save(connection)
    assert blobs.unpack(opened, body) == value
