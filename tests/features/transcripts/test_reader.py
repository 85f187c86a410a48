import gzip
import json
from io import BytesIO
from pathlib import Path

import pytest
import zstandard

from chapters.errors import ChaptersError
from chapters.features.transcripts import reader, unpacking
from tests.features.transcripts.logs import CLAUDE_CODE, CLINE, CODEX, CONVERSATION, FILES, PI, lines, outline
from tests.support.chat import SYSTEM, TOOLS, says, user
from tests.tapes.record import TAPES

SAVED = {
    "plain": str.encode,
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstandard": lambda text: zstandard.compress(text.encode()),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: text.replace("\n", "\n\n").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("kind", FILES)
def test_every_kind_of_file_gives_the_same_conversation(read, kind, saved):
    transcript = read(SAVED[saved](FILES[kind]))
    assert (outline(transcript), transcript.notes) == (CONVERSATION, [])


@pytest.mark.parametrize("entries", [CLAUDE_CODE, PI, CODEX])
def test_a_log_is_the_same_after_jq(read, entries):
    assert outline(read("\n".join(json.dumps(entry, indent=2) for entry in entries))) == CONVERSATION
    assert outline(read(json.dumps(entries))) == CONVERSATION


def test_a_last_line_may_break_off_at_any_byte(read):
    last = '{"type": "message", "ok": true, "n": -1.5e3, "message": {"content": ["é😀\\u00e9}", null]}}'.encode()
    for length in range(1, len(last)):
        transcript = read(FILES["pi"].encode() + last[:length])
        assert (outline(transcript), transcript.notes) == (CONVERSATION, ["Line 8 breaks off, so it is left out."])


def test_a_request_keeps_its_header_as_it_was_sent(read):
    transcript = read(json.dumps({"kind": "mine", "messages": [SYSTEM, user("Hi"), says()], "tools": TOOLS}))
    assert [json.loads(item) for item in (*transcript.header.wire, *transcript.header.tools)] == [SYSTEM, *TOOLS]
    assert [message.role for message in transcript.messages] == ["user", "assistant"]


def test_a_tape_may_be_gzipped(read):
    tape = (TAPES / "smollm2-messages.tape").read_bytes()
    assert outline(read(gzip.compress(tape))) == outline(read(tape))


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        ("role,content\n", "line 1 is not JSON"),
        ('[{"role": "user"', "its JSON breaks off on line 1"),
        (FILES["cline"][:200], "its JSON breaks off on line 11"),
        ('{"role": "user"}\n{"role": "user"}\n{"role": }', "line 3 is not valid JSON: Expecting value at column 10"),
        (lines(PI[:2]) + '{"type": "mess\n' + lines(PI[2:]), "line 3 is not valid JSON"),
        (lines(PI[:2]) + '{"type":\n' + lines(PI[2:]), "in the value that begins on line 3"),
        (FILES["pi"].encode("cp1252"), "line 3 is not UTF-8 text"),
        (lines([*PI[:2], 7]), "line 3 must be an object"),
        (lines([*PI, {"type": "message", "id": "6", "parentId": "5"}]), "in line 8, 'message' is missing"),
        (lines([*CLAUDE_CODE, {"type": "user", "uuid": "9", "message": "Hi"}]), "line 11, 'message' must be an object"),
        (lines([*CODEX, {"type": "response_item", "payload": {"type": "message"}}]), "in line 12, 'role' is missing"),
        (json.dumps(CLINE | {"messages": [{"role": "user"}]}), "in message 1, 'content' is missing"),
        ('[{"role": "user", "content": "Hi"}, {"content": "no role"}]', "in message 2, a message's 'role'"),
        ('[{"role": "user", "text": "Hi"}]', "in message 1, 'content' is missing"),
        (lines([{"messages": []}] * 2), "goes on after a whole conversation, in line 2"),
        ('{"choices": []}', "it is not a session of"),
        ('[{"ts": 1, "type": "say", "say": "text"}]', "Give api_conversation_history.json"),
        ('{"session_id": "s", "ts": 1, "text": "Hi"}', "~/.codex/sessions"),
        ('{"kind": "chapters-export", "format": 2}', "format 2, and this release reads format 1"),
        ('{"kind": "chapters-export", "format": 1}', "incomplete"),
        (gzip.compress(b"[]" * 100, mtime=0)[:-9], "compressed data is damaged"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 70 else "",
)
def test_an_error_names_the_file_the_place_and_the_cause(read, tmp_path, data, reason):
    with pytest.raises(ChaptersError) as raised:
        read(data)
    assert str(raised.value).startswith(f"Cannot read {tmp_path / 'log'}: ")
    assert reason in str(raised.value)


@pytest.mark.parametrize("pack", [bytes, gzip.compress, zstandard.compress])
def test_the_limit_is_on_what_a_file_unpacks_to(read, monkeypatch, pack):
    monkeypatch.setattr(unpacking, "LARGEST", 1 << 20)
    with pytest.raises(ChaptersError, match="limit of 1 MiB"):
        read(pack(b" " * (2 << 20)))


def altered(value):
    """The value with each of its parts, in turn, replaced by one of every other type."""
    yield from (None, 7, "x", [], [7], {}, {"type": []})
    if isinstance(value, dict):
        yield from (value | {name: new} for name, part in value.items() for new in altered(part))
    elif isinstance(value, list):
        yield from ([*value[:at], new, *value[at + 1 :]] for at, part in enumerate(value) for new in altered(part))


@pytest.mark.parametrize("document", [CLAUDE_CODE, PI, CODEX, CLINE, json.loads(FILES["messages-api"])])
def test_a_field_of_the_wrong_type_is_read_or_refused_and_never_a_crash(document):
    refused = 0
    for changed in altered(document):
        try:
            reader.read(Path("log"), BytesIO(json.dumps(changed).encode()))
        except ChaptersError:
            refused += 1
    assert refused > 7


def test_a_file_with_nothing_said_is_skipped_among_others_and_refused_alone(tmp_path):
    empty, full, told = tmp_path / "empty", tmp_path / "full", []
    empty.write_text(lines(CLAUDE_CODE[:1]), encoding="utf-8")
    full.write_text(FILES["pi"], encoding="utf-8")
    assert [each.name for each in reader.read_all([empty, full], told.append)] == ["full"]
    assert told == [f"{empty}: It has no messages, so it is skipped."]
    with pytest.raises(ChaptersError, match="has no conversation"):
        list(reader.read_all([empty], told.append))
