"""What is on disk, spelled out. A failure here means that the format has changed, or that a new field is not stored."""

import json
from dataclasses import asdict, fields

import pytest

from chapters.conversation.message import Media, Message, PromptHeader, ToolCall
from chapters.store import records
from chapters.window.view import Chapter, Entry, Form, Gauge

GAUGE_V1 = '{"tokens": 1, "weight": 2, "entries": 3, "scale": 0.5, "reply": 5, "window": 6, "opening": "o"}'
GAUGE = GAUGE_V1.replace("}", ', "picture": 7}')
CHAPTER = (
    '{"id": "i", "number": 1, "first": 2, "last": 3, "conversation": "c", "tokens": 4, "title": "half \\ud83d", '
    '"topics": ["t"], "changed": ["w"], "read": ["r"], "commands": ["x"], "errors": ["e"], "summary": "s", '
    '"inline": [2]}'
)
MESSAGE = {
    "role": "assistant",
    "text": "t",
    "calls": [{"id": "i", "name": "n", "arguments": "{}", "rest": {"a": 1}}],
    "call_id": "c",
    "reasoning": "r",
    "media": [{"mime": "image/png", "source": "AA==", "inline": True, "part": {"b": 2}}],
    "rest": {"c": 3},
    "omitted": True,
}
FORMS = ["whole", "tidied", "pointer", "stub", "preview", "toc", "hidden", "reply", "fold"]


def unset(value):
    return {field.name for field in fields(value) if getattr(value, field.name) == field.default}


def test_a_gauge():
    gauge = records.read_gauge(GAUGE)
    assert gauge == Gauge(1, 2, 3, 0.5, 5, 6, "o", 7)
    assert records.write_gauge(gauge) == GAUGE
    assert not unset(gauge)


def test_a_gauge_of_format_1_has_not_learned_the_cost_of_an_image():
    assert records.read_gauge(GAUGE_V1) == Gauge(1, 2, 3, 0.5, 5, 6, "o", 0)


def test_a_chapter():
    chapter = records.read_chapter(CHAPTER)
    assert chapter == Chapter("i", 1, 2, 3, "c", 4, "half \ud83d", ("t",), ("w",), ("r",), ("x",), ("e",), "s", (2,))
    assert records.write_chapter(chapter) == CHAPTER
    assert not unset(chapter)


def test_an_entry_with_its_message_calls_and_media():
    stored = [[7, "stub", MESSAGE, "note"]]
    [entry] = records.read_entries(stored)
    call, media = ToolCall("i", "n", "{}", {"a": 1}), Media("image/png", "AA==", True, {"b": 2})
    assert asdict(entry.shown) == asdict(Message("assistant", "t", (call,), "c", "r", (media,), {"c": 3}, omitted=True))
    assert json.dumps(records.write_entries([entry])) == json.dumps(stored)
    assert unset(entry) | unset(entry.shown) | unset(call) | unset(media) == {"artifacts", "wire", "voice"}


def test_empty_fields_and_the_wire_are_left_out():
    entry = Entry(1, Form.TOC, Message("user", "t", wire=b"{}"))
    assert records.write_entries([entry]) == [[1, "toc", {"role": "user", "text": "t"}, ""]]


def test_every_form_has_its_name():
    stored = [[1, form, None, ""] for form in FORMS]
    entries = records.read_entries(stored)
    assert [entry.form for entry in entries] == list(Form)
    assert records.write_entries(entries) == stored


def test_a_header():
    assert PromptHeader((b"1",), (b"2",), "t").packed == b'[["1"],["2"],"t"]'


@pytest.mark.parametrize(("old", "new"), [('"topics"', '"topix"'), ('["t"]', "null"), ('"first": 2', '"first": "2"')])
def test_damaged_labels_are_refused(old, new):
    with pytest.raises(records.UNREADABLE):
        records.read_chapter(CHAPTER.replace(old, new))
