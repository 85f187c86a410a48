import pytest
import zstandard

from chapters.errors import ChaptersError
from chapters.tapes import file
from chapters.tapes.answer import Answer
from chapters.tapes.request import TapedRequest

QUESTIONS = [
    TapedRequest("POST", "/x", {"model": b'"m"', "items": (b"1", b'"\\ud83d"', b"1")[:size]}) for size in range(4)
]
ANSWER = Answer(200, {"content-type": "audio/wav"}, 3, [(1, b"\xff\x00\xed\xa0\x80\n"), (2, "é😀".encode())])


@pytest.fixture
def tape(tmp_path):
    writer = file.Writer(tmp_path / "a.tape")
    for question in QUESTIONS:
        writer.add(0, question, ANSWER)
    writer.close()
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
    [(b"my notes\n", "not a tape"), (zstandard.compress(b'{"tape":"chapters","version":2}\n'), "tape format 2")],
)
def test_another_file_is_never_written_over(tape, data, reason):
    tape.write_bytes(data)
    with pytest.raises(ChaptersError, match=reason):
        file.Writer(tape)
    assert tape.read_bytes() == data


def test_a_second_writer_cannot_spoil_a_tape(tape):
    one, other = file.Writer(tape), file.Writer(tape)
    one.add(0, QUESTIONS[0], ANSWER)
    with pytest.raises(OSError, match="another program"):
        other.add(0, QUESTIONS[1], ANSWER)
    assert len(file.read(tape)) == 5
