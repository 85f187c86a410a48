"""Anthropic Messages requests, to and from the message model.

One user turn holds all of a step's results, and perhaps words as well. It is read as a message for each result and
one for the rest, and joined again on the way out.
"""

import re
from collections.abc import Collection, Iterator, Sequence

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import Message, Tool
from chapters.dialects import chat
from chapters.dialects.base import Dialect, Prompt, Relay, Request, expect
from chapters.dialects.content import chat_parts, has_text, parts_of, read_content, texts_of, without, write_content
from chapters.dialects.envelope import Envelope
from chapters.dialects.lenient import object_in, role_of, text_from
from chapters.dialects.messages_relay import MessagesRelay, error_body, read_call
from chapters.errors import ChaptersError

_ENVELOPE = Envelope("messages", ("max_tokens",), system="system")
_TEMPLATE_FIELDS: Sequence[str] = ("model", "chat_template_kwargs")
_JOINED = "chapters_joined"  # marks words that came in the same turn as the results before them; never sent on
_BILLING_STAMP = re.compile(r"\A(x-anthropic-billing-header:.*?cch=).{5};")


class Messages(Dialect):
    name = "messages"
    path = "/v1/messages"

    def parse(self, body: bytes) -> Request:
        fields = codec.split_object(body)
        schemas = object_in(fields, "output_config").get("format"), object_in(fields, "output_format")
        return _ENVELOPE.open(fields, structured=any(schemas))

    def read(self, items: Sequence[bytes]) -> Iterator[tuple[int, Message]]:
        return ((used, message) for used, item in enumerate(items, 1) for message in _read_turn(item))

    def body(self, request: Request, prompt: Prompt, output_limit: int | None, extras: Json) -> bytes:
        return codec.join_object(_ENVELOPE.close(request, _prompt_fields(prompt), output_limit, extras))

    def as_chat(self, request: Request, prompt: Prompt) -> dict[str, bytes]:
        """Convert the prompt as llama.cpp does, so that a count is exact and a warmed cache is hit."""
        fields = {name: codec.loads(value) for name, value in _prompt_fields(prompt).items()}
        system = "".join(_BILLING_STAMP.sub(r"\1fffff;", text) for text in texts_of(fields.get("system")))
        messages = [{"role": "system", "content": system}] if "system" in fields else []
        messages += [message for turn in fields["messages"] for message in _chat_messages(turn)]
        tools = [
            Tool(tool.get("name", ""), tool.get("description", ""), tool.get("input_schema", {}))
            for tool in fields.get("tools", [])
            if isinstance(tool, dict)
        ]
        template = {name: request.fields[name] for name in _TEMPLATE_FIELDS if name in request.fields}
        effort = object_in(request.fields, "output_config").get("effort")
        template |= {"reasoning_effort": codec.dumps(effort)} if effort else {}
        return template | chat.converted_fields(messages, tools)

    def relay(self, request: Request, hidden: Collection[str]) -> Relay:
        return MessagesRelay(request, hidden)

    def error(self, error: ChaptersError) -> Json:
        return error_body(error)


def _read_turn(item: bytes) -> Iterator[Message]:
    turn = expect(codec.loads(item), dict, "each message")
    role, blocks, rest = role_of(turn), parts_of(turn.get("content")), without(turn, "content")
    if role == "assistant":
        yield _read_reply(blocks, rest, item)
        return
    results, others = _of_type(blocks, "tool_result"), [one for one in blocks if one.get("type") != "tool_result"]
    for block in results:
        text, media = read_content(block.get("content"))
        call_id = text_from(block.get("tool_use_id"))
        wire = item if len(blocks) == 1 else codec.dumps(rest | {"content": [block]})
        shell = rest | {"content": [without(block, "content")]}
        yield Message("tool", text, call_id=call_id, media=media, rest=shell, wire=wire)
    if results and others:
        rest |= {_JOINED: True}
        item = codec.dumps(rest | {"content": others})
    if others or not results:
        text, media = read_content(others)
        yield Message(role, text, media=media, rest=rest, wire=item)


def _read_reply(blocks: list[Json], rest: Json, item: bytes) -> Message:
    """Read the model's turn. `rest` keeps its thinking's signature, and blocks that the message model lacks."""
    thoughts = _of_type(blocks, "thinking")
    unknown = [block for block in blocks if not has_text(block) and block.get("type") not in ("thinking", "tool_use")]
    return Message(
        "assistant",
        "".join(texts_of(blocks)),
        tuple(map(read_call, _of_type(blocks, "tool_use"))),
        reasoning="".join(text_from(block.get("thinking")) for block in thoughts),
        rest=rest | {"content": [*(without(block, "thinking") for block in thoughts[:1]), *unknown]},
        wire=item,
    )


def _prompt_fields(prompt: Prompt) -> dict[str, bytes]:
    tools = [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in prompt.tools]
    return _ENVELOPE.prompt(prompt.header, _turns(prompt.messages), list(map(codec.dumps, tools)))


def _turns(messages: Sequence[Message]) -> Iterator[bytes]:
    turns: list[list[Message]] = []
    for message in messages:
        if turns and _is_result_block(turns[-1][-1]) and (_is_result_block(message) or _JOINED in message.rest):
            turns[-1].append(message)
        else:
            turns.append([message])
    for first, *more in turns:
        if first.wire and not more and _JOINED not in first.rest:
            yield first.wire
            continue
        turn, *pieces = (codec.loads(each.wire) if each.wire else _write(each) for each in (first, *more))
        if pieces:
            turn["content"] = [block for piece in (turn, *pieces) for block in parts_of(piece["content"])]
        yield codec.dumps(without(turn, _JOINED))


def _is_result_block(message: Message) -> bool:
    """Whether a message is a `tool_result` block, and not a whole turn in a template's own role for results."""
    return message.role == "tool" and ("content" in message.rest or not message.rest)


def _write(message: Message) -> Json:
    kept = message.rest.get("content", [])
    if _is_result_block(message):
        block = {"type": "tool_result", "tool_use_id": message.call_id, **(kept[0] if kept else {})}
        return {"role": "user", **message.rest, "content": [block | {"content": write_content(message)}]}
    if message.role != "assistant":
        return {"role": message.role, **message.rest, "content": write_content(message)}
    thought = next(iter(_of_type(kept, "thinking")), {"type": "thinking", "signature": ""})
    blocks = [
        *([thought | {"thinking": message.reasoning}] if message.reasoning else []),
        *(block for block in kept if block.get("type") != "thinking"),
        *parts_of(message.text),
        *({"type": "tool_use", **c.rest, "id": c.id, "name": c.name, "input": c.values or {}} for c in message.calls),
    ]
    return {"role": "assistant", **message.rest, "content": blocks or ""}


def _chat_messages(turn: Json) -> Iterator[Json]:
    """Convert one turn to Chat Completions messages. llama.cpp puts its words before its results."""
    blocks = turn.get("content")
    if not isinstance(blocks, list):
        yield turn
        return
    blocks = parts_of(blocks)
    said = {
        "content": chat_parts(blocks),
        "reasoning_content": "".join(text_from(block.get("thinking")) for block in _of_type(blocks, "thinking")),
        "tool_calls": [chat.write_call(read_call(block)) for block in _of_type(blocks, "tool_use")],
    }
    if any(said.values()):
        yield chat.converted_message(turn["role"], said)
    for block in _of_type(blocks, "tool_result"):
        text = "".join(texts_of(block.get("content")))
        yield {"role": "tool", "tool_call_id": text_from(block.get("tool_use_id")), "content": text}


def _of_type(blocks: Sequence[Json], kind: str) -> list[Json]:
    return [block for block in blocks if block.get("type") == kind]
