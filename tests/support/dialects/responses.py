"""OpenAI Responses."""

from collections.abc import Iterator
from itertools import count, groupby

from tests.support.dialects import common
from tests.support.template import Json, text_of

LAST_EVENTS = ("response.completed", "response.incomplete")


def request(chat: Json) -> Json:
    body, history, items = common.other_fields(chat, "max_tokens"), list(chat["messages"]), []
    if history and history[0]["role"] == "system":
        body["instructions"] = text_of(history.pop(0))
    for number, message in enumerate(history):
        if message["role"] == "assistant":
            items += _items(str(number), message) or [{"type": "message", "role": "assistant", "content": ""}]
        elif message["role"] == "tool":
            output = _content(message["content"])
            items.append({"type": "function_call_output", "call_id": message["tool_call_id"], "output": output})
        else:
            items.append({"type": "message", "role": message["role"], "content": _content(message["content"])})
    if "tools" in chat:
        body["tools"] = [{"type": "function", **tool["function"]} for tool in chat["tools"]]
    return body | {"input": items} | ({"max_output_tokens": chat["max_tokens"]} if "max_tokens" in chat else {})


def as_chat(body: Json) -> Json:
    """As llama.cpp converts it, but for items of other types, which it refuses and this skips."""
    history = [{"role": "system", "content": body["instructions"]}] if "instructions" in body else []
    items = body["input"] if isinstance(body["input"], list) else [{"role": "user", "content": body["input"]}]
    for role, run in groupby(items, lambda item: item.get("role", "tool" if "output" in item else "assistant")):
        group = list(run)
        if role == "assistant":
            history.append(_reply(group))
        elif role == "tool":
            history += [
                {"role": role, "tool_call_id": item["call_id"], "content": _chat_content(item["output"]) or ""}
                for item in group
            ]
        else:
            history += [{"role": role, "content": _chat_content(item["content"])} for item in group]
    functions = [tool for tool in body.get("tools", []) if tool["type"] == "function"]
    tools = [common.function(tool["name"], tool.get("description", ""), tool["parameters"]) for tool in functions]
    return {"messages": history, "tools": tools, "max_tokens": body.get("max_output_tokens")}


def answer(name: str, message: Json, finish: str, usage: Json, llama: bool) -> Json:
    """llama.cpp calls a reply complete even when it was cut short."""
    counts = {"input_tokens": usage["prompt_tokens"], "output_tokens": usage["completion_tokens"]}
    details = {"input_tokens_details": usage["prompt_tokens_details"]} if "prompt_tokens_details" in usage else {}
    return {
        "id": f"resp_{name}",
        "object": "response",
        "created_at": 1,
        "model": "local",
        "status": "incomplete" if finish == "length" and not llama else "completed",
        "output": _items(name, message),
        "usage": counts | details | {"total_tokens": usage["total_tokens"]},
    }


def events(whole: Json, message: Json, size: int, llama: bool) -> Iterator[list[Json]]:
    """In groups: the opening, each piece of the reply, and the end.

    llama.cpp numbers nothing, and closes every item only at the end.
    """
    sequence = count()

    def group(*listed: tuple[str, Json]) -> list[Json]:
        made = [{"type": f"response.{kind}", "sequence_number": next(sequence), **fields} for kind, fields in listed]
        numbers = ("sequence_number", "output_index", "content_index") if llama else ()
        return [{key: value for key, value in event.items() if key not in numbers} for event in made]

    opening = {"response": whole | {"status": "in_progress", "output": [], "usage": None}}
    yield group(("created", opening), ("in_progress", opening))
    waiting, closing = [], []
    for index, item in enumerate(whole["output"]):
        place = {"item_id": item["id"], "output_index": index}
        blank = {"arguments": ""} if "arguments" in item else {"content": []}
        waiting.append(("output_item.added", {"output_index": index, "item": item | blank}))
        ends = closing if llama else []
        if "arguments" in item:
            kind, text = "function_call_arguments", item["arguments"]
        else:
            (part,) = item["content"]
            kind, text, place = part["type"], part["text"], place | {"content_index": 0}
            if kind == "output_text":
                waiting.append(("content_part.added", {**place, "part": part | {"text": ""}}))
                ends += [("output_text.done", {**place, "text": text}), ("content_part.done", {**place, "part": part})]
        for piece in common.pieces(text, size):
            yield group(*waiting, (f"{kind}.delta", {**place, "delta": piece}))
            waiting = []
        ends.append(("output_item.done", {"output_index": index, "item": item}))
        waiting += [] if llama else ends
    yield group(*waiting, *closing, (whole["status"], {"response": whole}))


def heard(received: list[Json]) -> tuple[Json, str | None, Json | None]:
    """The message, finish reason and usage that a client makes of a stream's events, or of a whole answer."""
    whole = received[-1].get("response", received[-1])
    streamed = "".join(event["delta"] for event in received if event.get("type") == "response.output_text.delta")
    if whole.get("status") not in ("completed", "incomplete"):
        return common.reply(streamed, "", []), None, None
    message = _reply(whole["output"])
    if len(received) > 1:  # Clients differ in which of these they go by.
        assert streamed == text_of(message), "the deltas do not add up to the response"
        assert [event["item"] for event in received if event["type"] == "response.output_item.done"] == whole["output"]
    finish = "length" if whole["status"] == "incomplete" else "tool_calls" if "tool_calls" in message else "stop"
    counts = whole.get("usage")
    cached = counts and counts.get("input_tokens_details", {}).get("cached_tokens")
    usage = counts and common.usage(counts["input_tokens"], cached, counts["output_tokens"])
    return message | {"content": text_of(message) or None}, finish, usage


def _items(name: str, message: Json) -> list[Json]:
    items = []
    if thought := message.get("reasoning_content"):
        content = [{"type": "reasoning_text", "text": thought}]
        items.append({"type": "reasoning", "id": f"rs_{name}", "summary": [], "content": content})
    if text := text_of(message):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        items.append({"type": "message", "id": f"msg_{name}", "role": "assistant", "content": content})
    items += [
        {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"], **call["function"]}
        for call in message.get("tool_calls") or []
    ]
    return [item | {"status": "completed"} for item in items]


def _reply(items: list[Json]) -> Json:
    def of(kind: str) -> list[Json]:
        return [item for item in items if item.get("type", "message") == kind]

    content = _chat_content([part for item in of("message") for part in common.parts(item["content"])])
    calls = [common.function_call(item["call_id"], item["name"], item["arguments"]) for item in of("function_call")]
    return common.reply(content, "".join(map(text_of, of("reasoning"))), calls)


def _content(content: str | list[Json]) -> str | list[Json]:
    def convert(part: Json) -> Json:
        if part["type"] == "image_url":
            return {"type": "input_image", "image_url": part["image_url"]["url"]}
        return part | {"type": f"input_{part['type']}"}

    return list(map(convert, content)) if isinstance(content, list) else content


def _chat_content(content: str | list[Json]) -> str | list[Json] | None:
    def convert(part: Json) -> Json:
        return {"type": "text", "text": part["text"]} if "text" in part else common.image(part.get("image_url", ""))

    return common.plain(list(map(convert, common.parts(content))))
