"""OpenAI Chat Completions requests, to and from the message model."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from weakref import WeakKeyDictionary

from cachetools import cached

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message, Tool, ToolCall
from chapters.dialects.base import Dialect, Prompt, Relay, Request, expect
from chapters.dialects.chat_relay import REASONING, ChatRelay, error_body
from chapters.dialects.content import read_content, write_content
from chapters.dialects.envelope import Envelope
from chapters.dialects.lenient import number_in, object_from, object_in, role_of, text_from
from chapters.errors import ChaptersError

_ENVELOPE = Envelope("messages", ("max_tokens", "max_completion_tokens"))
_TEMPLATE_FIELDS = ("model", "chat_template_kwargs", "tool_choice", "parallel_tool_calls", "reasoning_effort")


class Chat(Dialect):
    name = "chat"
    path = "/v1/chat/completions"

    def parse(self, body: bytes) -> Request:
        fields = codec.split_object(body)
        structured = object_in(fields, "response_format").get("type", "text") != "text"
        return _ENVELOPE.open(fields, structured, choices=number_in(fields, "n", 1))

    def read(self, items: Sequence[bytes]) -> Iterator[tuple[int, Message]]:
        return enumerate(map(read_message, items), 1)

    def body(self, request: Request, prompt: Prompt, output_limit: int | None, extras: Json) -> bytes:
        fields = _ENVELOPE.close(request, prompt_fields(prompt), output_limit, extras)
        if request.stream:
            options = object_in(fields, "stream_options")
            fields["stream_options"] = codec.dumps(options | {"include_usage": True})
        return codec.join_object(fields)

    def as_chat(self, request: Request, prompt: Prompt) -> dict[str, bytes]:
        return template_fields(request) | prompt_fields(prompt)

    def relay(self, request: Request, hidden: Collection[str]) -> Relay:
        return ChatRelay(request, hidden)

    def error(self, error: ChaptersError) -> Json:
        return error_body(error)


def template_fields(request: Request) -> dict[str, bytes]:
    """The fields beside the prompt that bear on how it is rendered."""
    return {name: request.fields[name] for name in _TEMPLATE_FIELDS if name in request.fields}


def prompt_fields(prompt: Prompt) -> dict[str, bytes]:
    messages = (message.wire or write_message(message) for message in prompt.messages)
    return _ENVELOPE.prompt(prompt.header, messages, [write_tool(tool) for tool in prompt.tools])


def converted_fields(messages: Sequence[Json], tools: Sequence[Tool]) -> dict[str, bytes]:
    """The prompt of another dialect, once that has converted it."""
    return {"messages": codec.dumps(messages)} | ({"tools": codec.join_array(map(write_tool, tools))} if tools else {})


def converted_message(role: str, said: Json) -> Json:
    """A message of another dialect. Its reasoning gets both names, since servers differ in which they read."""
    said = said | dict.fromkeys(REASONING, said.get("reasoning_content"))
    return {"role": role, "content": ""} | {name: value for name, value in said.items() if value}


def read_message(item: bytes) -> Message:
    rest = expect(codec.loads(item), dict, "each message")
    role = role_of(rest)
    text, media = read_content(rest.pop("content", None))
    calls = tuple(map(_read_call, expect(rest.pop("tool_calls", None) or [], list, "'tool_calls'")))
    call_id = text_from(rest.get("tool_call_id"))
    thoughts = {name: rest[name] for name in REASONING if isinstance(rest.get(name), str)}
    rest |= dict.fromkeys(thoughts, "")  # the key stays, to say which name this harness uses
    return Message(role, text, calls, call_id, max(thoughts.values(), default=""), media, rest, item)


@cached(WeakKeyDictionary(), key=lambda message: message)  # a view sends the same shortened messages every time
def write_message(message: Message) -> bytes:
    item: Json = {"role": message.role, **message.rest, "content": write_content(message)}
    if message.call_id:
        item.setdefault("tool_call_id", message.call_id)
    if message.reasoning:  # servers differ in which name they read
        item |= dict.fromkeys([name for name in REASONING if name in message.rest] or REASONING, message.reasoning)
    if message.calls:
        item["tool_calls"] = list(map(_write_as_sent, message.calls))
    return codec.dumps(item)


def write_call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


@lru_cache(maxsize=8)
def write_tool(tool: Tool) -> bytes:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return codec.dumps({"type": "function", "function": function})


def _write_as_sent(call: ToolCall) -> Json:
    if call.rest.get("type") != "custom":
        return write_call(call) | call.rest
    text = call.valid_values.get("input", call.arguments)
    return {"id": call.id, **call.rest, "custom": {"name": call.name, "input": text}}


def _read_call(entry: object) -> ToolCall:
    """Read a tool call. A custom tool takes bare text, which stands here as its one argument."""
    rest = expect(entry, dict, "each tool call")
    call_id = text_from(rest.pop("id", None))
    if rest.get("type") == "custom":
        custom = object_from(rest.pop("custom", None))
        return ToolCall(call_id, text_from(custom.get("name")), "", rest).with_values(
            {"input": custom.get("input", "")}
        )
    function = object_from(rest.pop("function", None))
    return ToolCall(call_id, text_from(function.get("name")), text_from(function.get("arguments")), rest)
