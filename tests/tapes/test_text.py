"""The plain-text form: what it looks like, that nothing is lost in it, and what people do to it."""

import json
from pathlib import Path

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chapters import ChaptersError, TapeTransport
from chapters.tapes import entries, file, json_yaml
from tests.support.chat import SYSTEM, Outcome, log_text, says, user
from tests.tapes.record import TAPES
from tests.tapes.test_real import chapters

FIXTURE = Path(__file__).parents[1] / "formats" / "v2" / "hello.yaml"
AWKWARD = ["\n", "\r", " ", "\t", "no", "1e3", "2027-01-04", ": ", "#", "$", "${text}", "{", '"', "\\", "\0", "é😀"]
TEXTS = st.lists(st.sampled_from([*AWKWARD, "\x85", "\u2028", "\ufeff", "\udc80", "---", "=", "<<", "~", "1.", "x"]))
TEXTS = TEXTS.map("".join)
FIRST = [SYSTEM, user(f"Read this:\n{log_text(1, 4)}")]
SECOND = [*FIRST, says("It is a log of one worker."), user("Thanks.")]


def ask(transport, messages, url="http://server"):
    response = httpx.Client(transport=transport).post(
        f"{url}/v1/chat/completions", json={"model": "local", "messages": messages, "stream": True}
    )
    return Outcome(response.status_code, response.headers, response.content)


@pytest.fixture
def tape(model, tmp_path):
    model.script(SECOND[2], says("You are welcome."))
    recorder = TapeTransport(tmp_path / "a.yaml", "record")
    for messages in (FIRST, SECOND):
        ask(recorder, messages, model.url)
    return tmp_path / "a.yaml"


def edit(tape, old, new):
    assert old in tape.read_text()
    tape.write_text(tape.read_text().replace(old, new))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(TEXTS, TEXTS | st.floats(allow_nan=False) | st.integers() | st.booleans() | st.none()))
def test_any_json_survives_yaml_and_an_editor_that_strips_spaces(value):
    stripped = b"\r\n".join(line.rstrip(b" \t") for line in json_yaml.dump({"a": value}).split(b"\n"))
    assert json.dumps(list(json_yaml.load_all(stripped))) == json.dumps([{"a": value}])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(TEXTS, TEXTS, st.integers(0, 2))), st.booleans())
def test_any_stream_comes_back_byte_for_byte(pieces, escaped):
    events = ({"id": name, "created": created, "delta": {"content": text}} for name, text, created in pieces)
    chunks = [f"data: {json.dumps(event, ensure_ascii=escaped)}\n\n".encode(errors="replace") for event in events]
    [written] = json_yaml.load_all(json_yaml.dump(entries.entries_of(chunks)))
    assert [chunk for entry in written for chunk in entries.Entry(**entry).chunks()] == chunks


@pytest.mark.parametrize("source", [*sorted(TAPES.glob("*.tape")), FIXTURE], ids=lambda path: path.name)
def test_conversion_both_ways_loses_nothing(source, tmp_path):
    for one, other in ((source, tmp_path / "a.yaml"), (tmp_path / "a.yaml", tmp_path / "b.tape")):
        assert chapters("tape", "convert", one, other).exit_code == 0
        assert file.read(other) == file.read(source)


def test_a_reply_and_a_message_are_each_written_once_as_plain_lines(tape):
    lines = [line.strip() for line in tape.read_text().splitlines()]
    assert lines.count(log_text(1, 4).splitlines()[1]) == 1
    assert "- text: You are welcome." in lines
    assert "- !same first 2 of exchange 1" in lines


@pytest.mark.parametrize(
    ("written", "meant"),
    [("no", "no"), ("2027-01-04", "2027-01-04"), ("You are very welcome, é.", None), ("'12'", "12")],
)
def test_an_edited_reply_is_played(tape, written, meant):
    edit(tape, "text: You are welcome.", f"text: {written}")
    reply = ask(TapeTransport(tape), SECOND)
    assert (reply.ok, reply.text) == (True, meant or written)


def test_a_boolean_may_be_written_as_in_python(tape):
    edit(tape, "stream: true", "stream: True")
    assert ask(TapeTransport(tape), FIRST).ok


def test_comments_and_windows_line_ends_outlast_an_extension(tape, model):
    tape.write_bytes(b"\xef\xbb\xbf# Checked by hand.\r\n" + tape.read_bytes().replace(b"\n", b"\r\n").rstrip())
    more = [*SECOND, says("You are welcome."), user("Bye.")]
    ask(TapeTransport(tape, "extend"), more, model.url)
    assert [ask(TapeTransport(tape), messages).text for messages in (FIRST, more)] == [SECOND[2]["content"], "Done."]
    assert b"# Checked by hand." in tape.read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("exchange: 1", "exchange: 7", "first 2 of exchange 1' under messages refers to nothing"),
        ("exchange: 2", "exchange: 1", "a number of its own"),
        ("status:", "staus:", "staus"),
        ("---\nexchange: 2", "exchange: 2", "line 4 has a name twice"),
        ("---\nexchange: 1", "exchange: 1", "needs a line of ---"),
        ("text: You are", "text: You: are", r"after exchange 1.* line \d+"),
        ("exchange: 2", "<<<<<<< HEAD\nexchange: 2", r"line \d+"),
    ],
)
def test_a_bad_edit_is_refused_with_its_cause(tape, old, new, reason):
    edit(tape, old, new)
    with pytest.raises(ChaptersError, match=reason):
        file.read(tape)
