"""OpenAI Responses requests, to and from the message model.

A reply is a run of items (reasoning, words, calls), which are read as one assistant message.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message, Tool, ToolCall
from chapters.dialects import chat
from chapters.dialects.base import Dialect, Prompt, Relay, Request, expect
from chapters.dialects.chat_relay import error_body
from chapters.dialects.content import chat_parts, read_content, texts_of, without, write_content
from chapters.dialects.envelope import Envelope
from chapters.dialects.lenient import object_from, object_in, role_of, text_from
from chapters.dialects.responses_relay import (
    CALLS,
    ResponsesRelay,
    read_call,
    reasoning_in,
    with_reasoning,
    without_reasoning,
)
from chapters.errors import ChaptersError

_ENVELOPE = Envelope("input", ("max_output_tokens",), system="instructions")
_KEPT_BY_THE_SERVER = ("previous_response_id", "conversation", "prompt", "background")


class Responses(Dialect):
    name = "responses"
    path = "/v1/responses"

    def parse(self, body: bytes) -> Request | None:
        """Take a request apart. Returns None if the server holds some of the history, or will hold the answer."""
        fields = codec.split_object(body)
        if any(codec.loads(fields.get(name, b"null")) for name in _KEPT_BY_THE_SERVER):
            return None
        if fields.get("input", b"").startswith(b'"'):
            fields["input"] = b'[{"role":"user","content":%b}]' % fields["input"]
        form = object_from(object_in(fields, "text").get("format"))
        request = _ENVELOPE.open(fields, structured=form.get("type", "text") != "text")
        return None if any(map(_is_reference, request.items)) else request

    def read(self, items: Sequence[bytes]) -> Iterator[tuple[int, Message]]:
        used = 0
        decoded = ((expect(codec.loads(wire), dict, "each input item"), wire) for wire in items)
        for in_reply, run in groupby(decoded, lambda pair: _role(pair[0]) == "assistant"):
            if in_reply:
                parts, wires = zip(*run, strict=True)
                used += len(parts)
                yield used, replace(_read_reply(parts), wire=b",".join(wires))
            else:
                for item, wire in run:
                    used += 1
                    yield used, _read_item(item, wire)

    def body(self, request: Request, prompt: Prompt, output_limit: int | None, extras: Json) -> bytes:
        return codec.join_object(_ENVELOPE.close(request, _prompt_fields(prompt), output_limit, extras))

    def as_chat(self, request: Request, prompt: Prompt) -> dict[str, bytes]:
        """Convert the prompt as llama.cpp does, so that a count is exact and a warmed cache is hit."""
        fields = {name: codec.loads(value) for name, value in _prompt_fields(prompt).items()}
        messages = [{"role": "system", "content": fields["instructions"]}] if "instructions" in fields else []
        for role, run in groupby(fields["input"], _role):
            items = list(run)
            messages += [_chat_reply(items)] if role == "assistant" else map(_chat_message, items)
        tools = [
            Tool(tool.get("name", ""), tool.get("description") or "", tool.get("parameters") or {})
            for tool in fields.get("tools", [])
            if isinstance(tool, dict) and tool.get("type") == "function"
        ]
        reasoning = codec.loads(request.fields.get("reasoning", b"null"))
        effort = reasoning.get("effort") if isinstance(reasoning, dict) else None
        template = chat.template_fields(request) | ({"reasoning_effort": codec.dumps(effort)} if effort else {})
        return template | chat.converted_fields(messages, tools)

    def relay(self, request: Request, hidden: Collection[str]) -> Relay:
        return ResponsesRelay(request, hidden)

    def error(self, error: ChaptersError) -> Json:
        return error_body(error)


def _is_reference(item: bytes) -> bool:
    return b'"item_reference"' in item and codec.split_object(item).get("type") == b'"item_reference"'


def _kind(item: Json) -> str:
    return expect(item.get("type"), str, "an input item's 'type'", "message")


def _role(item: Json) -> str:
    """Return an item's role. One of an unknown type that is neither a message nor a result is the model's."""
    if "role" in item or _kind(item) == "message":
        return role_of(item)
    return "tool" if _kind(item).endswith("_output") else "assistant"


def _content_field(item: Json) -> str:
    return "content" if "role" in item else "output"


def _read_item(item: Json, wire: bytes) -> Message:
    role = _role(item)
    call_id = text_from(item.get("call_id"))
    content = item.get(_content_field(item))
    if not isinstance(content, str | list) and _kind(item) != "message":  # a shape that only its own tool knows
        return Message(role, call_id=call_id, rest=item, wire=wire)
    text, media = read_content(content)
    return Message(role, text, call_id=call_id, media=media, rest=item | {_content_field(item): ""}, wire=wire)


def _read_reply(items: Sequence[Json]) -> Message:
    """Read the model's items as one message. `rest` keeps the items and fields that the message model lacks."""
    words = [item for item in items if _kind(item) == "message"]
    thoughts = [item for item in items if _kind(item) == "reasoning" and reasoning_in(item)]
    known = {id(item) for item in (*words, *thoughts)}
    rest = {"message": without(words[0], "content")} if words else {}
    rest |= {"reasoning": without_reasoning(thoughts[0])} if thoughts else {}
    return Message(
        "assistant",
        "".join(text for item in words for text in texts_of(item.get("content"))),
        tuple(read_call(item) for item in items if _kind(item) in CALLS),
        reasoning="".join(map(reasoning_in, thoughts)),
        rest=rest | {"others": [item for item in items if id(item) not in known and _kind(item) not in CALLS]},
    )


def _prompt_fields(prompt: Prompt) -> dict[str, bytes]:
    items = (message.wire or b",".join(map(codec.dumps, _write(message))) for message in prompt.messages)
    tools = [{"type": "function", **vars(tool), "strict": False} for tool in prompt.tools]
    return _ENVELOPE.prompt(prompt.header, items, list(map(codec.dumps, tools)))


def _write(message: Message) -> Iterator[Json]:
    rest = message.rest
    if message.role != "assistant":
        is_result = message.role == "tool"
        blank = {"type": "function_call_output", "call_id": message.call_id} if is_result else {"role": message.role}
        name = _content_field(rest or blank)
        item = rest or {"type": "message", **blank, name: ""}
        yield item | {name: write_content(message, "input_text")} if item.get(name) == "" else item
        return
    if message.reasoning:
        thought = rest.get("reasoning", {"type": "reasoning", "id": "rs_chapters", "summary": []})
        yield with_reasoning(thought, message.reasoning)
    yield from rest.get("others", [])
    if message.text or not (message.calls or message.reasoning or rest.get("others")):
        words = {"type": "message", "role": "assistant", **rest.get("message", {})}
        parts = [{"type": "output_text", "text": message.text, "annotations": []}]
        yield words | {"content": parts if "id" in words else message.text}  # vLLM takes parts only with an id
    yield from map(_write_call, message.calls)


def _write_call(call: ToolCall) -> Json:
    item = {"type": "function_call", **call.rest, "call_id": call.id, "name": call.name}
    if item["type"] == "function_call":
        return item | {"arguments": call.arguments}
    return item | {"input": (call.values or {}).get("input", call.arguments)}


def _chat_message(item: Json) -> Json:
    if "role" in item:
        return {"role": item["role"], "content": chat_parts(item.get("content"))}
    output = item.get("output")
    content = chat_parts(output) if isinstance(output, list) else output if isinstance(output, str) else ""
    return {"role": "tool", "tool_call_id": item.get("call_id", ""), "content": content}


def _chat_reply(items: Sequence[Json]) -> Json:
    reply = _read_reply(items)
    said = {
        "content": [part for item in items if _kind(item) == "message" for part in chat_parts(item.get("content"))],
        "reasoning_content": reply.reasoning,
        "tool_calls": list(map(chat.write_call, reply.calls)),
    }
    return chat.converted_message("assistant", said)
