import os
import sys

import pytest
import zstandard

from chapters.errors import ChaptersError
from chapters.tapes import file
from chapters.tapes.answer import Answer
from chapters.tapes.exchange import Exchange
from chapters.tapes.request import TapedRequest

QUESTIONS = [
    TapedRequest("POST", "/x", {"model": b'"m"', "items": (b"1", b'"\\ud83d"', b"1")[:size]}) for size in range(4)
]
ANSWER = Answer(200, {"content-type": "audio/wav"}, 3, [(1, b"\xff\x00\xed\xa0\x80\n"), (2, "é😀".encode())])


@pytest.fixture
def tape(tmp_path):
    writer = file.Writer(tmp_path / "a.tape")
    writer.start_afresh()
    for number, question in enumerate(QUESTIONS, 1):
        writer.add(Exchange(number, 0, question, ANSWER))
    return writer.path


def test_a_tape_cut_at_any_byte_gives_the_exchanges_before_the_cut(tape):
    data, counts = tape.read_bytes(), set()
    for size in range(60, len(data) + 1):
        tape.write_bytes(data[:size])
        read = [(each.taped, each.answer) for each in file.read(tape)]
        assert read == [(question, ANSWER) for question in QUESTIONS[: len(read)]]
        counts.add(len(read))
    assert counts == {0, 1, 2, 3, 4}


def test_damage_is_reported(tape):
    data = bytearray(tape.read_bytes())
    data[-20] ^= 0xFF
    tape.write_bytes(data)
    with pytest.raises(ChaptersError, match="damaged after exchange 3"):
        file.read(tape)


@pytest.mark.parametrize(
    ("data", "reason"),
    [(b"my notes\n", "not a tape"), (zstandard.compress(b'{"tape":"chapters","version":3}\n'), "tape format 3")],
)
def test_another_file_is_never_written_over(tape, data, reason):
    tape.write_bytes(data)
    with pytest.raises(ChaptersError, match=reason):
        file.Writer(tape)
    assert tape.read_bytes() == data


@pytest.mark.skipif(sys.platform == "win32", reason="needs a named pipe")
def test_what_is_not_a_plain_file_is_never_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ChaptersError, match="not a plain file"):
        file.Writer(tmp_path / "pipe")


def test_a_second_writer_cannot_spoil_a_tape(tape):
    one, other = file.Writer(tape), file.Writer(tape)
    for writer in (other, one):
        writer.extend(file.read(tape))
    one.add(Exchange(5, 0, QUESTIONS[0], ANSWER))
    with pytest.raises(ChaptersError, match="another program"):
        other.add(Exchange(5, 0, QUESTIONS[1], ANSWER))
    assert [each.taped for each in file.read(tape)] == [*QUESTIONS, QUESTIONS[0]]


def test_starting_afresh_keeps_each_tape_that_held_something(tape):
    old = tape.read_bytes()
    tape.chmod(0o600)
    tape.with_name("a.tape.~1~").write_text("an older one")
    kept = file.Writer(tape).start_afresh()
    assert (kept.name, kept.read_bytes(), file.read(tape)) == ("a.tape.~2~", old, [])
    assert kept.stat().st_mode == tape.stat().st_mode
    assert file.Writer(tape).start_afresh() is None
