"""One short conversation as each harness saves it, and the entries from which to build others."""

import json

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
TASK, THOUGHT, REMARK, ANSWER = "Fix the café's invoice.", "Two files.", "Reading both.", "It is fixed."
# Each message's role, text, reasoning, calls, the call that it answers, and its images.
CONVERSATION = [
    ("user", TASK, "", [], "", []),
    ("assistant", REMARK, THOUGHT, [("a", "read", {"path": "a.txt"}), ("b", "read", {"path": "b.png"})], "", []),
    ("tool", "alpha", "", [], "a", []),
    ("tool", "", "", [], "b", [PNG]),
    ("assistant", ANSWER, "", [], "", []),
]


def outline(transcript):
    return [
        (
            m.role,
            m.text,
            m.reasoning,
            [(c.id, c.name, c.values) for c in m.calls],
            m.call_id,
            [i.source for i in m.media],
        )
        for m in transcript.messages
    ]


def lines(entries):
    return "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in entries)


def text(words, kind="text"):
    return {"type": kind, "text": words}


def use(name, path):
    return {"type": "tool_use", "id": name, "name": "read", "input": {"path": path}}


def outcome(name, content):
    return {"type": "tool_result", "tool_use_id": name, "content": content}


def claude(uuid, parent, content, reply=None, **more):
    role = "assistant" if reply else "user"
    message = {"role": role, "content": content} | ({"id": reply} if reply else {})
    return {"parentUuid": parent, "isSidechain": False, "type": role, "message": message, "uuid": uuid} | more


def attached(uuid, parent, attachment, **more):
    return {"parentUuid": parent, "type": "attachment", "uuid": uuid, "attachment": attachment} | more


def pi(name, parent, role, content, **more):
    return {"type": "message", "id": name, "parentId": parent, "message": {"role": role, "content": content} | more}


def codex(kind, **payload):
    return {"timestamp": "2027-01-07T20:00:00.000Z", "type": kind, "payload": payload}


def codex_says(role, words):
    content = [text(words, "output_text" if role == "assistant" else "input_text")]
    return codex("response_item", type="message", role=role, content=content)


_THINKING = {"type": "thinking", "thinking": THOUGHT}
_IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
_PI_CALLS = [{"type": "toolCall", "id": i, "name": name, "arguments": values} for i, name, values in CONVERSATION[1][3]]

CLAUDE_CODE = [
    {"type": "queue-operation", "operation": "enqueue", "sessionId": "s", "content": TASK},
    claude("1", None, TASK),
    claude("2", "1", [_THINKING], "r1"),
    claude("3", "2", [text(REMARK)], "r1"),
    claude("4", "3", [use("a", "a.txt")], "r1"),
    claude("5", "4", [use("b", "b.png")], "r1"),
    claude("6", "4", [outcome("a", "alpha")]),
    claude("7", "5", [outcome("b", [_IMAGE])]),
    claude("8", "7", [text(ANSWER)], "r2"),
    {"type": "last-prompt", "lastPrompt": TASK, "leafUuid": "8"},
]
PI = [
    {"type": "session", "version": 3, "id": "s", "cwd": "/shop"},
    {"type": "model_change", "id": "0", "parentId": None, "modelId": "local"},
    pi("1", "0", "user", [text(TASK)]),
    pi("2", "1", "assistant", [_THINKING, text(REMARK), *_PI_CALLS], stopReason="toolUse"),
    pi("3", "2", "toolResult", [text("alpha")], toolCallId="a"),
    pi("4", "3", "toolResult", [{"type": "image", "data": PNG, "mimeType": "image/png"}], toolCallId="b"),
    pi("5", "4", "assistant", [text(ANSWER)], stopReason="stop"),
]
CODEX = [
    codex("session_meta", id="s", base_instructions={"text": "You are Codex."}),
    codex_says("developer", "Ask before you delete."),
    codex_says("user", TASK),
    codex("event_msg", type="user_message", message=TASK),
    codex("response_item", type="reasoning", summary=[], content=[text(THOUGHT, "reasoning_text")]),
    codex_says("assistant", REMARK),
    codex("response_item", type="function_call", call_id="a", name="read", arguments='{"path": "a.txt"}'),
    codex("response_item", type="function_call", call_id="b", name="read", arguments='{"path": "b.png"}'),
    codex("response_item", type="function_call_output", call_id="a", output="alpha"),
    codex(
        "response_item",
        type="function_call_output",
        call_id="b",
        output=[{"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"}],
    ),
    codex_says("assistant", ANSWER),
]
TURNS = [
    {"role": "user", "content": [text(TASK)]},
    {"role": "assistant", "content": [_THINKING, text(REMARK), use("a", "a.txt"), use("b", "b.png")]},
    {"role": "user", "content": [outcome("a", "alpha"), outcome("b", [_IMAGE])]},
    {"role": "assistant", "content": [text(ANSWER)]},
]
CLINE = {"version": 1, "agent": "lead", "sessionId": "s", "system_prompt": "You are Cline.", "messages": TURNS}

FILES = {
    "claude-code": lines(CLAUDE_CODE),
    "pi": lines(PI),
    "codex": lines(CODEX),
    "cline": json.dumps(CLINE, indent=2, ensure_ascii=False),
    "messages-api": json.dumps({"system": "Be brief.", "messages": TURNS}, ensure_ascii=False),
}
