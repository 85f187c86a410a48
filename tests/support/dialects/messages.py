"""Anthropic Messages."""

import json
from collections.abc import Iterator

from tests.support.dialects import common
from tests.support.template import Json, text_of

LAST_EVENTS = ("message_stop",)
STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens"}


def request(chat: Json) -> Json:
    body, history, turns = common.other_fields(chat), list(chat["messages"]), []
    if history and history[0]["role"] == "system":
        body["system"] = history.pop(0)["content"]
    for previous, message in zip([{}, *history], history, strict=False):
        content = _blocks(message) if message["role"] == "assistant" else _content(message["content"])
        if message["role"] != "tool":
            turns.append({"role": message["role"], "content": content})
            continue
        if previous.get("role") != "tool":
            turns.append({"role": "user", "content": []})
        turns[-1]["content"].append({"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content})
    if isinstance(choice := body.get("tool_choice"), str):
        body["tool_choice"] = {"type": "any" if choice == "required" else choice}
    functions = [tool["function"] for tool in chat.get("tools", [])]
    tools = [{"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in functions]
    return body | {"messages": turns} | ({"tools": tools} if "tools" in chat else {})


def as_chat(body: Json) -> Json:
    """As llama.cpp converts it, which puts a turn's words before its results."""
    history = [{"role": "system", "content": text_of({"content": body["system"]})}] if "system" in body else []
    for turn in body["messages"]:
        blocks = common.parts(turn["content"])
        if turn["role"] == "assistant":
            history.append(_reply(blocks))
            continue
        if content := _chat_content(blocks):
            history.append({"role": turn["role"], "content": content})
        history += [
            {"role": "tool", "tool_call_id": block["tool_use_id"], "content": _chat_content(block.get("content")) or ""}
            for block in blocks
            if block["type"] == "tool_result"
        ]
    tools = [
        common.function(t["name"], t.get("description", ""), t.get("input_schema", {})) for t in body.get("tools", [])
    ]
    return {"messages": history, "tools": tools, "max_tokens": body.get("max_tokens")}


def answer(name: str, message: Json, finish: str, usage: Json, llama: bool) -> Json:
    cached = usage.get("prompt_tokens_details", {}).get("cached_tokens")
    counts = {"input_tokens": usage["prompt_tokens"] - (cached or 0), "output_tokens": usage["completion_tokens"]}
    return {
        "id": f"msg_{name}",
        "type": "message",
        "role": "assistant",
        "model": "local",
        "content": _blocks(message),
        "stop_reason": STOP_REASONS[finish],
        "stop_sequence": None,
        "usage": counts | ({} if cached is None else {"cache_read_input_tokens": cached}),
    }


def events(whole: Json, message: Json, size: int, llama: bool) -> Iterator[list[Json]]:
    """In groups: the opening, each piece of the reply, and the end. llama.cpp closes every block only at the end."""
    opening = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
    yield [{"type": "message_start", "message": opening}]
    arguments = (call["function"]["arguments"] for call in message.get("tool_calls") or [])
    waiting, closing = [], []
    for index, block in enumerate(whole["content"]):
        kind = block["type"]
        if kind == "tool_use":
            blank, text, delta, key = {"input": {}}, next(arguments), "input_json_delta", "partial_json"
        else:
            blank, text, delta, key = {kind: ""}, block[kind], f"{kind}_delta", kind
        waiting.append({"type": "content_block_start", "index": index, "content_block": block | blank})
        for piece in common.pieces(text, size):
            yield [*waiting, {"type": "content_block_delta", "index": index, "delta": {"type": delta, key: piece}}]
            waiting = []
        (closing if llama else waiting).append({"type": "content_block_stop", "index": index})
    ending = {
        "delta": {"stop_reason": whole["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": whole["usage"]["output_tokens"]},
    }
    yield [*waiting, *closing, {"type": "message_delta", **ending}, {"type": "message_stop"}]


def heard(received: list[Json]) -> tuple[Json, str | None, Json | None]:
    """The message, finish reason and usage that a client makes of a stream's events, or of a whole answer."""
    whole: Json = {}
    for event in received:
        match event["type"]:
            case "message" | "message_start":
                assert not whole, "a second message began"
                whole = event.get("message", event)
            case "content_block_start":
                assert event["index"] == len(whole["content"]), f"a block is out of place: {event}"
                whole["content"].append(event["content_block"])
            case "content_block_delta":
                block = whole["content"][event["index"]]
                block |= {key: block.get(key, "") + text for key, text in event["delta"].items() if key != "type"}
            case "message_delta":
                whole |= event["delta"] | {"usage": whole["usage"] | event["usage"]}
    if not whole:
        return _reply([]), None, None
    for block in whole["content"]:
        if "partial_json" in block:
            block["input"] = _input(block["partial_json"])
    message, counts = _reply(whole["content"]), whole["usage"]
    cached = counts.get("cache_read_input_tokens")
    finish = {theirs: ours for ours, theirs in STOP_REASONS.items()}.get(whole["stop_reason"])
    usage = common.usage(counts["input_tokens"] + (cached or 0), cached, counts["output_tokens"])
    return message | {"content": text_of(message) or None}, finish, usage


def _blocks(message: Json) -> list[Json]:
    thought = message.get("reasoning_content")
    calls = [(call["id"], call["function"]) for call in message.get("tool_calls") or []]
    return [
        *([{"type": "thinking", "thinking": thought, "signature": ""}] if thought else []),
        *common.parts(message.get("content")),
        *({"type": "tool_use", "id": id_, "name": f["name"], "input": _input(f["arguments"])} for id_, f in calls),
    ]


def _reply(blocks: list[Json]) -> Json:
    uses = [block for block in blocks if block["type"] == "tool_use"]
    calls = [common.function_call(use["id"], use["name"], json.dumps(use["input"])) for use in uses]
    return common.reply(_chat_content(blocks), "".join(block.get("thinking", "") for block in blocks), calls)


def _input(arguments: str) -> Json:
    """This dialect cannot hold arguments that were cut off."""
    try:
        return json.loads(arguments)
    except ValueError:
        return {}


def _content(content: str | list[Json]) -> str | list[Json]:
    def block(part: Json) -> Json:
        if part["type"] != "image_url":
            return part
        url = part["image_url"]["url"]
        mime, _, data = url.removeprefix("data:").partition(";base64,")
        source = {"type": "base64", "media_type": mime, "data": data} if data else {"type": "url", "url": url}
        return {"type": "image", "source": source}

    return list(map(block, content)) if isinstance(content, list) else content


def _chat_content(content: str | list[Json] | None) -> str | list[Json] | None:
    def part(block: Json) -> Json:
        if source := block.get("source"):
            return common.image(source.get("url") or f"data:{source['media_type']};base64,{source['data']}")
        return {"type": "text", "text": block["text"]}

    return common.plain([part(block) for block in common.parts(content) if block["type"] in ("text", "image")])
