import httpx
import pytest

from chapters import TapeTransport
from chapters.tapes.masks import Masks

VARYING = [
    ("dates", "Current date: 2027-01-04", "Current date: 2028-11-30"),
    ("dates", "at 2027-01-04T18:54:18.123Z ok", "at 2027-02-01T01:02:03+01:00 ok"),
    ("dates", "Mon Jan  4 18:54:18 UTC 2027", "Tue Feb 16 08:04:01 CET 2027"),
    ("dates", "Date:   Mon Jan 4 18:54:18 2027 +0000", "Date:   Sat Mar 13 08:04:01 2027 +0000"),
    ("dates", "Today is Monday, January 4, 2027.", "Today is Wednesday, May 12, 2027."),
    ("dates", "-rw-r--r-- 1 me 12 Jan  4 18:54 a.py", "-rw-r--r-- 1 me 12 Dec 24 09:01 a.py"),
    ("dates", "[18:54:18] started, mtime 1799088858.25", "[09:01:02] started, mtime 1799175258.5"),
    ("durations", "3 passed in 0.12s", "3 passed in 11.5s"),
    ("durations", "real\t0m0.012s, took 15 ms", "real\t1m2.500s, took 1.2 seconds"),
    ("durations", '{"duration_ms": 12.5}', '{"duration_ms": 130}'),
    ("temp-paths", "cwd /tmp/tmpab12_xyz/project", "cwd /private/var/folders/zz/a1_b2/T/tmp0000aaaa/project"),
    ("temp-paths", "/tmp/pytest-of-a/pytest-3/test_x0/a.py", "/tmp/pytest-of-ci/pytest-41/popen-gw1/test_x0/a.py"),
    ("temp-paths", r"C:\Users\Me\AppData\Local\Temp\tmpk2\a.py", r"C:\Users\ci\AppData\Local\Temp\tmp9x\a.py"),
    ("ports", "http://127.0.0.1:43117/v1 on port 43117", "http://127.0.0.1:5001/v1 on port 5001"),
    ("uuids", "id 0b9c1c3e-7d1f-4c52-9a55-3f0e8d7a6b21", "id FFFFFFFF-0000-4000-8000-000000000001"),
]
MEANT = [
    ("3 passed in 0.12s", "4 passed in 0.12s"),
    ("/tmp/tmpab12_xyz/a.py", "/tmp/tmpab12_xyz/b.py"),
    ("/home/me/tmp/a.py", "/home/me/tmp/b.py"),
    ("a.py:12:5: error", "a.py:13:5: error"),
    ("version 1.2.3", "version 1.2.4"),
    ("3 steps", "4 steps"),
    ("export 1024", "export 2048"),
    ("Marks 12, 2024", "Marks 13, 2024"),
]


def replayed(tmp_path, recorded, asked, masks=()):
    """A transport that was asked for one text, with a tape of another."""
    server = httpx.MockTransport(lambda _: httpx.Response(200, json={}))
    for mode, text in (("record", recorded), ("replay", asked)):
        transport = TapeTransport(tmp_path / "a.yaml", mode, masks=masks, transport=server)
        httpx.Client(transport=transport).post("http://server/x", json={"messages": [{"content": text}]})
    return transport


@pytest.mark.parametrize(("name", "one", "other"), VARYING)
def test_a_miss_suggests_the_ready_mask_that_then_matches(tmp_path, name, one, other):
    [miss] = replayed(tmp_path, one, other).misses
    assert f"It would match with the mask '{name}'." in miss.summary
    assert not replayed(tmp_path, one, other, [name]).misses
    assert not replayed(tmp_path, one, other, ["ready"]).misses


@pytest.mark.parametrize(("one", "other"), MEANT)
def test_the_ready_masks_leave_other_differences(one, other):
    assert Masks(["ready"]).text(one) != Masks(["ready"]).text(other)


def test_a_pattern_is_made_up_where_no_ready_mask_fits(tmp_path):
    texts = "[main 3f9a1c2] Fix, pid=311 in 2s", "[main b07e44d] Fix, pid=52007 in 3s"
    [miss] = replayed(tmp_path, *texts).misses
    assert miss.masks == ("durations", r"\[main [0-9a-f]+", r"\] Fix, pid=\d+")
    assert "main" not in miss.summary, "a log has no message text"
    assert not replayed(tmp_path, *texts, miss.masks).misses


def test_no_mask_is_suggested_for_other_words(tmp_path):
    [miss] = replayed(tmp_path, "Copy it on 2027-01-04.", "Drop it on 2027-01-05.").misses
    assert "mask" not in str(miss)


def test_an_exact_match_comes_before_a_masked_one(tmp_path):
    echo = httpx.MockTransport(lambda request: httpx.Response(200, content=request.content))
    days = ["2027-01-04", "2027-01-05"]
    for mode, order in (("record", days), ("replay", days[::-1])):
        client = httpx.Client(transport=TapeTransport(tmp_path / "a.tape", mode, masks=["dates"], transport=echo))
        assert [client.post("http://server/x", json={"day": day}).json()["day"] for day in order] == order
