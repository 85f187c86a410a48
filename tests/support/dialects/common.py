"""Chat Completions shapes that both translations build."""

from tests.support.template import Json


def parts(content: str | list[Json] | None) -> list[Json]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}] if content else []


def plain(content: list[Json]) -> str | list[Json] | None:
    """Parts, or the string that says the same."""
    return content[0]["text"] if len(content) == 1 and "text" in content[0] else content or None


def image(url: str) -> Json:
    return {"type": "image_url", "image_url": {"url": url}}


def function(name: str, description: str, parameters: Json) -> Json:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def function_call(call_id: str, name: str, arguments: str) -> Json:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def reply(content: str | list[Json] | None, reasoning: str, calls: list[Json]) -> Json:
    optional = {"reasoning_content": reasoning, "tool_calls": calls}
    return {"role": "assistant", "content": content or None} | {key: value for key, value in optional.items() if value}


def usage(prompt: int, cached: int | None, generated: int) -> Json:
    counts = {"prompt_tokens": prompt, "completion_tokens": generated, "total_tokens": prompt + generated}
    return counts | ({} if cached is None else {"prompt_tokens_details": {"cached_tokens": cached}})


def pieces(text: str | None, size: int) -> list[str]:
    return [text[start : start + size] for start in range(0, len(text), size)] if text else []


def other_fields(body: Json, *known: str) -> Json:
    return {key: value for key, value in body.items() if key not in ("messages", "tools", "stream_options", *known)}
