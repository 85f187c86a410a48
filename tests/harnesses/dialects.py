"""Anthropic Messages and Responses, translated to and from Chat Completions as llama.cpp does.

This shares no code with the proxy's dialects, so that a mistake there cannot cancel itself out here.
"""

import json
from collections.abc import Iterator

from tests.support.template import Json


def _text(content: str | list[Json] | None) -> str:
    """The text in a message's content, in any of the three dialects."""
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if "text" in part)
    return content or ""


def _tool(tool: Json, schema: Json) -> Json:
    function = {"name": tool["name"], "description": tool.get("description", ""), "parameters": schema}
    return {"type": "function", "function": function}


def _call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def from_messages(body: Json) -> Json:
    """A Messages request as a Chat Completions request."""
    messages: list[Json] = [{"role": "system", "content": _text(body["system"])}] if body.get("system") else []
    for message in body["messages"]:
        blocks = message["content"] if isinstance(message["content"], list) else []
        messages += [
            {"role": "tool", "tool_call_id": block["tool_use_id"], "content": _text(block.get("content"))}
            for block in blocks
            if block["type"] == "tool_result"
        ]
        calls = [
            _call(block["id"], block["name"], json.dumps(block["input"]))
            for block in blocks
            if block["type"] == "tool_use"
        ]
        text = _text(message["content"])
        if text or calls:
            messages.append({"role": message["role"], "content": text, **({"tool_calls": calls} if calls else {})})
    tools = [_tool(tool, tool.get("input_schema", {})) for tool in body.get("tools", [])]
    return {"messages": messages, "tools": tools, "max_tokens": body.get("max_tokens")}


def from_responses(body: Json) -> Json:
    """A Responses request as a Chat Completions request."""
    messages: list[Json] = [{"role": "system", "content": body["instructions"]}] if body.get("instructions") else []
    items = body["input"] if isinstance(body["input"], list) else [{"role": "user", "content": body["input"]}]
    for item in items:
        match item.get("type", "message"):
            case "message":
                role = "system" if item["role"] == "developer" else item["role"]
                messages.append({"role": role, "content": _text(item["content"])})
            case "function_call":
                if not messages or messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                messages[-1].setdefault("tool_calls", []).append(
                    _call(item["call_id"], item["name"], item["arguments"])
                )
            case "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": _text(item["output"])})
    tools = [_tool(tool, tool["parameters"]) for tool in body.get("tools", []) if tool["type"] == "function"]
    return {"messages": messages, "tools": tools, "max_tokens": body.get("max_output_tokens")}


def to_message(completion: Json) -> Json:
    """A chat completion as a Messages reply."""
    message, usage = completion["choices"][0]["message"], completion["usage"]
    calls = [
        {
            "type": "tool_use",
            "id": call["id"],
            "name": call["function"]["name"],
            "input": json.loads(call["function"]["arguments"]),
        }
        for call in message.get("tool_calls", [])
    ]
    cached = usage["prompt_tokens_details"]["cached_tokens"]
    return {
        "id": completion["id"],
        "type": "message",
        "role": "assistant",
        "model": completion["model"],
        "content": ([{"type": "text", "text": message["content"]}] if message.get("content") else []) + calls,
        "stop_reason": "tool_use" if calls else "end_turn",
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage["prompt_tokens"] - cached,
            "cache_read_input_tokens": cached,
            "output_tokens": usage["completion_tokens"],
        },
    }


def message_events(reply: Json) -> Iterator[Json]:
    """The events that stream a Messages reply."""
    opening = {**reply, "content": [], "stop_reason": None, "usage": {**reply["usage"], "output_tokens": 0}}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(reply["content"]):
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": reply["stop_reason"], "stop_sequence": None},
        "usage": {"output_tokens": reply["usage"]["output_tokens"]},
    }
    yield {"type": "message_stop"}


def to_response(completion: Json) -> Json:
    """A chat completion as a Responses reply."""
    message, usage = completion["choices"][0]["message"], completion["usage"]
    output: list[Json] = []
    if message.get("content"):
        part = {"type": "output_text", "text": message["content"], "annotations": []}
        output.append({"type": "message", "id": f"msg_{completion['id']}", "role": "assistant", "content": [part]})
    output += [
        {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls", [])
    ]
    return {
        "id": f"resp_{completion['id']}",
        "object": "response",
        "created_at": completion["created"],
        "model": completion["model"],
        "status": "completed",
        "output": [{**item, "status": "completed"} for item in output],
        "usage": {
            "input_tokens": usage["prompt_tokens"],
            "input_tokens_details": usage["prompt_tokens_details"],
            "output_tokens": usage["completion_tokens"],
            "total_tokens": usage["total_tokens"],
        },
    }


def response_events(reply: Json) -> Iterator[Json]:
    """The events that stream a Responses reply."""
    opening = {**reply, "status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    yield {"type": "response.in_progress", "response": opening}
    for index, item in enumerate(reply["output"]):
        empty = {**item, "status": "in_progress", **({"content": []} if "content" in item else {"arguments": ""})}
        place = {"item_id": item["id"], "output_index": index}
        yield {"type": "response.output_item.added", "output_index": index, "item": empty}
        if item["type"] == "message":
            part = item["content"][0]
            place["content_index"] = 0
            yield {"type": "response.content_part.added", **place, "part": {**part, "text": ""}}
            yield {"type": "response.output_text.delta", **place, "delta": part["text"]}
            yield {"type": "response.output_text.done", **place, "text": part["text"]}
            yield {"type": "response.content_part.done", **place, "part": part}
        else:
            yield {"type": "response.function_call_arguments.delta", **place, "delta": item["arguments"]}
            yield {"type": "response.function_call_arguments.done", **place, "arguments": item["arguments"]}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": "response.completed", "response": reply}
