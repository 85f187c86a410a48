"""OpenAI Chat Completions requests, to and from the message model."""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache

from proxy import codec
from proxy.codec import Json
from proxy.conversation.message import Call, Header, Media, Message, Tool
from proxy.dialects.base import Dialect, Prompt, Relay, Request, array_of, expect, field_of
from proxy.dialects.chat_relay import REASONING, ChatRelay, error_body
from proxy.errors import ChaptersError

_ROLES = {"developer": "system", "function": "tool"} | {role: role for role in ("system", "user", "assistant", "tool")}
_LIMITS = ("max_tokens", "max_completion_tokens")
_TEMPLATE_FIELDS = ("model", "chat_template_kwargs", "tool_choice", "parallel_tool_calls", "reasoning_effort")


class Chat(Dialect):
    name = "chat"
    path = "/v1/chat/completions"

    def parse(self, body: bytes) -> Request:
        fields = codec.split_object(body)
        items = array_of(fields, "messages")
        if not items:
            raise ValueError("'messages' must be an array of at least one message")
        fields["messages"] = b""
        leading = next((index for index, item in enumerate(items) if not _is_system(item)), len(items))
        field_of(fields, "stream_options", dict, {})
        return Request(
            fields,
            _header(tuple(items[:leading]), fields.get("tools", b"null")),
            items[leading:],
            model=field_of(fields, "model", str, ""),
            stream=field_of(fields, "stream", bool, False),
            output_limit=min(
                (limit for name in _LIMITS if (limit := field_of(fields, name, int, 0)) > 0), default=None
            ),
            choices=field_of(fields, "n", int, 1),
            structured=field_of(fields, "response_format", dict, {}).get("type", "text") != "text",
        )

    def read(self, items: Sequence[bytes]) -> Iterator[tuple[int, Message]]:
        return enumerate(map(read_message, items), 1)

    def body(self, request: Request, prompt: Prompt, output_limit: int | None, extras: Json) -> bytes:
        fields = {name: codec.dumps(value) for name, value in extras.items()} | request.fields | prompt_fields(prompt)
        for name in _LIMITS:
            if output_limit is not None and field_of(fields, name, int, 0) > output_limit:
                fields[name] = b"%d" % output_limit
        if request.stream:
            options = field_of(fields, "stream_options", dict, {})
            fields["stream_options"] = codec.dumps(options | {"include_usage": True})
        return codec.join_object(fields)

    def as_chat(self, request: Request, prompt: Prompt) -> dict[str, bytes]:
        return {name: request.fields[name] for name in _TEMPLATE_FIELDS if name in request.fields} | prompt_fields(
            prompt
        )

    def relay(self, request: Request, hidden: Collection[str]) -> Relay:
        return ChatRelay(request, hidden)

    def error(self, error: ChaptersError) -> Json:
        return error_body(error)


def prompt_fields(prompt: Prompt) -> dict[str, bytes]:
    messages = [*prompt.header.wire, *(message.wire or write_message(message) for message in prompt.messages)]
    tools = [*prompt.header.tools, *map(write_tool, prompt.tools)]
    return {"messages": codec.join_array(messages)} | ({"tools": codec.join_array(tools)} if tools else {})


def read_message(item: bytes) -> Message:
    rest = expect(codec.loads(item), dict, "each message")
    role = _ROLES.get(expect(rest.get("role"), str, "a message's 'role'"))
    if role is None:
        raise ValueError(f"a message's 'role' must be one of {', '.join(sorted(_ROLES))}")
    texts, media = _read_content(rest.pop("content", None))
    calls = tuple(map(_read_call, expect(rest.pop("tool_calls", None), list, "'tool_calls'", [])))
    call_id = expect(rest.get("tool_call_id"), str, "'tool_call_id'", "")
    thoughts = {name: rest[name] for name in REASONING if isinstance(rest.get(name), str)}
    rest |= dict.fromkeys(thoughts, "")  # the key stays, to say which name this harness uses
    return Message(role, "\n".join(texts), calls, call_id, max(thoughts.values(), default=""), media, rest, item)


def write_message(message: Message) -> bytes:
    item: Json = {"role": message.role, **message.rest, "content": message.text}
    if message.media:
        item["content"] = [{"type": "text", "text": message.text}, *(media.part for media in message.media)]
    if message.call_id:
        item["tool_call_id"] = message.call_id
    if message.reasoning:  # servers differ in which name they read
        item |= dict.fromkeys([name for name in REASONING if name in message.rest] or REASONING, message.reasoning)
    if message.calls:
        item["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                **call.rest,
                "function": {"name": call.name, "arguments": call.arguments},
            }
            for call in message.calls
        ]
    return codec.dumps(item)


def write_tool(tool: Tool) -> bytes:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return codec.dumps({"type": "function", "function": function})


def _is_system(item: bytes) -> bool:
    may_be = b'"system"' in item or b'"developer"' in item
    return may_be and item.startswith(b"{") and codec.split_object(item).get("role") in (b'"system"', b'"developer"')


@lru_cache(maxsize=32)
def _header(system: tuple[bytes, ...], tools: bytes) -> Header:
    text = "\n".join(read_message(item).text for item in system)
    return Header(system, tuple(array_of({"tools": tools}, "tools")), text)


def _read_content(content: object) -> tuple[list[str], tuple[Media, ...]]:
    if content is None or isinstance(content, str):
        return [content or ""], ()
    if not isinstance(content, list):
        raise ValueError("a message's 'content' must be a string, an array of parts or null")
    parts = [expect(part, dict, "each content part") for part in content]
    texts = [part["text"] for part in parts if isinstance(part.get("text"), str)]
    return texts, tuple(_read_media(part) for part in parts if not isinstance(part.get("text"), str))


def _read_media(part: Json) -> Media:
    kind = str(part.get("type"))
    match part.get(kind):
        case str(url) | {"url": str(url)} | {"file_data": str(url)}:
            return Media.from_url(url, part, kind.removesuffix("_url"))
        case {"data": str(data), "format": str(suffix)}:
            return Media(f"audio/{suffix}", data, True, part)
    return Media(kind, codec.dumps(part).decode(), False, part)


def _read_call(entry: object) -> Call:
    rest = expect(entry, dict, "each tool call")
    function = expect(rest.pop("function", None), dict, "a tool call's 'function'")
    arguments = function.get("arguments")
    return Call(
        expect(rest.pop("id", None), str, "a tool call's 'id'", ""),
        expect(function.get("name"), str, "a tool call's name"),
        arguments if isinstance(arguments, str) else codec.dumps(arguments or {}).decode(),
        rest,
    )
