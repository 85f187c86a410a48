"""Files that are read again, perhaps after damage or from a stranger: chapters and tapes."""

import json

import pytest
import yaml
import zstandard
from hypothesis import strategies as st

from chapters import codec
from chapters.errors import ChaptersError
from chapters.features.sharing import layout
from chapters.store import frontmatter, markdown, portable
from chapters.store.labels import Labels
from chapters.tapes import file, reading
from chapters.tapes.answer import Answer
from chapters.tapes.exchange import Exchange
from chapters.tapes.masks import Masks
from chapters.tapes.request import TapedRequest, part_of
from tests.support.chat import says, user
from tests.support.strategies import damaged, fuzzed, json_of, made_of, spoiled

AWKWARD = made_of("---", "\n---\n", "\n", ": ", "#", "'", '"', "[", "null", "1", " ", "\x85", "\u2028", "sha256: ")
SHARED = layout.chapter_file(portable.Portable(Labels(title="A title"), "## m1 user\n\nHello.\n", {}), 1_800_000_000)
ASKED = TapedRequest("POST", "/v1/chat/completions", {"model": b'"m"', "messages": (part_of(user("Go.")),)})
SAID = {"choices": [{"message": says(), "finish_reason": "stop"}], "usage": {"prompt_tokens": 9}}
ANSWER = Answer(200, {"content-type": "application/json"}, 3, [(1, codec.dumps(SAID))])
STREAMED = Answer(200, chunks=[(1, b'data: {"created":1,"choices":[{"delta":{"content":"Go"}}]}\n\n')] * 2)


@fuzzed(title=AWKWARD.map(codec.printable), body=AWKWARD)
def test_a_chapter_splits_into_the_fields_and_the_body_that_it_was_made_of(title, body):
    head, found = frontmatter.split(markdown.with_frontmatter({"title": title, "topics": [title]}, body))
    fields = yaml.safe_load(head)
    assert found == codec.encode(body) and fields["sha256"] == codec.sha256(found)
    assert fields["title"].split() == fields["topics"][0].split() == title.split()


@fuzzed(data=st.data())
def test_a_spoiled_shared_chapter_is_refused_or_has_its_body_intact(data):
    head, body = frontmatter.split(SHARED)
    other_head = spoiled(json.loads(head), json_of()).map(lambda one: b"---\n%b\n---\n%b" % (codec.dumps(one), body))
    try:
        assert layout.read_chapter(data.draw(damaged(SHARED) | other_head))[1] == body.decode()
    except ChaptersError as error:
        assert str(error)


@pytest.fixture
def tape(tmp_path):
    return tmp_path / "a.tape"


def record(tape, exchanges):
    tape.unlink(missing_ok=True)
    for question, answer in exchanges:  # each by a new recorder, which must take up what is there
        writer = file.Writer(tape)
        old = file.read(tape) if tape.exists() else []
        writer.extend(old)
        writer.add(Exchange(len(old) + 1, 0, question, answer))


PARTS = json_of("a", "b").map(part_of)
QUESTIONS = st.dictionaries(
    st.sampled_from("abc"), PARTS.filter(lambda part: part[:1] != b"[") | st.lists(PARTS, max_size=3).map(tuple)
).map(lambda fields: TapedRequest("POST", "/x", fields))
ANSWERS = st.lists(st.tuples(st.integers(0, 999), st.binary()), max_size=3).map(lambda chunks: Answer(chunks=chunks))


@fuzzed(exchanges=st.lists(st.tuples(QUESTIONS, ANSWERS), min_size=1, max_size=3))
def test_a_tape_gives_back_what_was_recorded(tape, exchanges):
    for form in (tape, tape.with_suffix(".yaml")):
        record(form, exchanges)
        assert [(one.taped, one.answer) for one in file.read(form)] == exchanges


@fuzzed(data=st.data())
def test_a_damaged_text_tape_is_refused_by_name_or_can_be_shown(tape, data):
    tape = tape.with_suffix(".yaml")
    record(tape, [(ASKED, ANSWER), (ASKED, STREAMED)])
    tape.write_bytes(data.draw(damaged(tape.read_bytes())))
    try:
        assert all(isinstance(reading.row(one).reply, str) for one in file.read(tape))
    except ChaptersError as error:
        assert str(tape) in str(error)


@fuzzed(data=st.data())
def test_a_damaged_tape_is_refused_or_gives_only_what_was_recorded(tape, data):
    record(tape, [(ASKED, ANSWER)] * 2)
    tape.write_bytes(data.draw(damaged(tape.read_bytes())))
    try:
        assert all((one.taped, one.answer) == (ASKED, ANSWER) for one in file.read(tape))
    except ChaptersError as error:
        assert str(tape) in str(error)


@fuzzed(data=st.data())
def test_an_edited_tape_is_refused_or_can_be_shown(tape, data):
    record(tape, [(ASKED, ANSWER)])
    with zstandard.open(tape) as opened:
        head, line = map(json.loads, opened.read().splitlines())
    junk = json_of("role", "content")
    other_answer = spoiled(SAID, junk).map(lambda said: line | {"chunks": [[1, json.dumps(said)]]})
    edited = data.draw(spoiled(line, junk) | other_answer)
    tape.write_bytes(zstandard.compress(b"%b\n%b\n" % (codec.dumps(head), codec.dumps(edited))))
    try:
        exchanges = file.read(tape)
    except ChaptersError as error:
        assert "is damaged after exchange 0" in str(error)
        return
    assert reading.summary(tape).exchanges == reading.whole(exchanges, 1)["number"] == 1
    assert isinstance(reading.row(exchanges[0]).reply, str)
    assert not list(reading.changes(exchanges, exchanges, Masks(())))
