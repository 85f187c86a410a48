import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chapters.dialects.sse import data_of, event_of
from chapters.redaction import Redactor, redact
from chapters.tapes import streams
from chapters.tapes.answer import Answer

TOKEN = "ghp_" + "q7Zk2Lw9Xb4Nc8Vd1Mf6Hg3Jt5Rp0SyAeUiO"
TEXT = f"Set DB_PASSWORD=Tr0ub4dorX9kQ2mZ7 and use {TOKEN} for token = get_token()."
STREAM = "text/event-stream"
SHAPES = {
    "chat": lambda at, text: {"choices": [{"index": at, "delta": {"content": text}}]},
    "calls": lambda at, text: {
        "choices": [{"delta": {"tool_calls": [{"index": at, "function": {"arguments": text}}]}}]
    },
    "messages": lambda at, text: {"type": "content_block_delta", "index": at, "delta": {"partial_json": text}},
    "responses": lambda at, text: {"type": "response.output_text.delta", "item_id": f"m{at}", "delta": text},
    "completions": lambda at, text: {"choices": [{"index": at, "text": text}]},
}


def redacted(chunks, content_type):
    return streams.redacted(Answer(200, {"content-type": content_type}, chunks=chunks), Redactor()).chunks


def last_value(value):
    while not isinstance(value, str):
        value = list(value.values() if isinstance(value, dict) else value)[-1]
    return value


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
@settings(derandomize=True, max_examples=30, deadline=None)
@given(piece=st.integers(1, len(TEXT)), packet=st.integers(20, 500))
def test_two_interleaved_texts_are_redacted_however_they_are_cut(shape, piece, packet):
    pieces = [TEXT[start : start + piece] for start in range(0, len(TEXT), piece)]
    stream = b"".join(event_of(shape(at, text), "name") for text in pieces for at in (0, 1))
    events = redacted([(1, stream[start : start + packet]) for start in range(0, len(stream), packet)], STREAM)
    texts = [last_value(json.loads(data_of(event))) for _, event in events]
    assert "".join(texts[0::2]) == "".join(texts[1::2]) == redact(TEXT) != TEXT
    assert all(event.startswith(b"event: name\n") for _, event in events)


def test_events_with_nothing_to_hide_keep_their_bytes_and_times():
    chunks = [(5, b": ping\n\n"), (7, 'data: { "delta" : "é" }\n\n'.encode()), (9, b"data: 1\r\n\r\n"), (2, b"data: [")]
    assert redacted(chunks, STREAM) == chunks


def test_token_ids_and_logprobs_do_not_spell_out_a_secret():
    body = {"content": TEXT, "tokens": [1, 2], "logprobs": [{"token": "Tr0ub4dor"}, {"token": "X9kQ2mZ7"}]}
    [(_, data)] = redacted([(0, json.dumps(body).encode())], "application/json")
    assert json.loads(data) == {"content": redact(TEXT), "tokens": [], "logprobs": None}


def test_a_secret_in_a_list_named_tokens_goes_too():
    [(_, data)] = redacted([(0, json.dumps({"tokens": [TOKEN]}).encode())], "application/json")
    assert json.loads(data) == {"tokens": []}


def test_json_lines_are_one_text_too():
    lines = [(0, json.dumps({"message": {"content": letter}}).encode() + b"\n") for letter in TEXT]
    texts = [json.loads(line)["message"]["content"] for _, line in redacted(lines, "application/x-ndjson")]
    assert "".join(texts) == redact(TEXT)
