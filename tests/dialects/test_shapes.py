"""What each dialect has that the message model has no place for."""

import json

import pytest

from chapters.dialects import DIALECTS, sse
from chapters.dialects.base import Prompt
from chapters.errors import ServerError

PIXEL = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "aGk="}}
MESSAGES = {
    "system": [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}],
    "messages": [
        {"role": "user", "content": [{"type": "text", "text": "Look."}, {"type": "novelty", "size": 1}]},
        {"role": "system", "content": "# Environment"},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "abc"},
                {"type": "redacted_thinking", "data": "xyz"},
                {"type": "text", "text": "Both."},
                {"type": "tool_use", "id": "a", "name": "read", "input": {"path": "ä"}, "caller": "direct"},
                {"type": "tool_use", "id": "b", "name": "look", "input": {}},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": "Half a pair: \ud83d", "is_error": True},
                {"type": "tool_result", "tool_use_id": "b", "content": [{"type": "text", "text": "Seen."}, PIXEL]},
                {"type": "text", "text": "<system-reminder>Hurry.</system-reminder>"},
            ],
        },
        {"role": "user", "content": "A turn of its own."},
    ],
}
WORDS = [{"type": "output_text", "text": "Three.", "annotations": []}]
RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        {"type": "message", "role": "developer", "content": "Be kind."},
        {"role": "user", "content": [{"type": "input_text", "text": "Look."}, {"type": "input_file", "file_id": "f"}]},
        {"type": "reasoning", "id": "rs_1", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
        {"type": "reasoning", "id": "rs_2", "summary": [], "encrypted_content": "xyz"},
        {"type": "local_shell_call", "call_id": "c", "action": {"command": ["ls"]}},
        {"type": "message", "id": "msg_1", "role": "assistant", "phase": "commentary", "content": WORDS},
        {"type": "function_call", "call_id": "a", "name": "spawn", "namespace": "agents", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "b", "name": "apply_patch", "input": "*** Begin Patch"},
        {"type": "function_call_output", "id": "fco_1", "call_id": "a", "output": "Half a pair: \ud83d"},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "Patched."},
        {"type": "novelty_output", "call_id": "c", "output": {"lines": 2}},
    ],
}
CASES = {
    "messages": (MESSAGES, ["user", "system", "assistant", "tool", "tool", "user", "user"]),
    "responses": (RESPONSES, ["user", "assistant", "tool", "tool", "tool"]),
}


def test_unknown_parts_survive_even_in_a_message_that_is_written_anew(dialect):
    (body, roles), ours = CASES[dialect], DIALECTS[dialect]
    request = ours.parse(json.dumps(body).encode())
    sent = [message for _, message in ours.read(request.items)]
    assert [message.role for message in sent] == roles
    for messages in (sent, [message.but() for message in sent]):
        assert json.loads(ours.body(request, Prompt(request.header, messages), None, {})) == body
    for message in sent:  # as the store reads it back
        ((_, again),) = ours.read([json.dumps(item).encode() for item in json.loads(b"[%b]" % message.wire)])
        assert (again.document, again.rest) == (message.document, message.rest)


@pytest.mark.parametrize(
    ("name", "item"),
    [
        ("messages", 3),
        ("messages", {"content": "x"}),
        ("responses", "x"),
        ("responses", {"type": []}),
        ("responses", {"content": "x"}),
    ],
)
def test_a_malformed_item_is_named(name, item):
    with pytest.raises(ValueError, match="must be"):
        list(DIALECTS[name].read([json.dumps(item).encode()]))


def relay_for(dialect):
    ours = DIALECTS[dialect]
    relay = ours.relay(ours.parse(json.dumps(CASES[dialect][0] | {"stream": True}).encode()), ["chapters_recall"])
    relay.begin()
    return relay


def test_unknown_events_go_on_byte_for_byte(dialect):
    relay = relay_for(dialect)
    for event in (b'event: novelty\ndata: { "type": "novelty" }\n\n', b": a comment\n\n"):
        assert relay.event(event).endswith(event)


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("messages", sse.event_of({"code": 500, "message": "It broke.", "type": "server_error"}, "error")),
        ("messages", sse.event_of({"type": "error", "error": {"type": "api_error", "message": "It broke."}})),
        ("responses", sse.event_of({"type": "error", "code": "server_error", "message": "It broke."})),
        ("responses", sse.event_of({"type": "response.failed", "response": {"error": {"message": "It broke."}}})),
    ],
)
def test_every_form_of_failure_in_a_stream_is_noticed(name, event):
    with pytest.raises(ServerError, match=r"^It broke\.$"):
        relay_for(name).event(event)
