"""OpenAI Responses replies.

llama.cpp leaves out the indexes and sequence numbers that other servers send, and Ollama gives several items one
index. So an item is known by its id before its index, and numbers are rewritten only where they came.
"""

from collections.abc import Collection, Iterable
from itertools import count
from uuid import uuid4

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import ToolCall
from chapters.dialects import sse
from chapters.dialects.base import Request, Usage, server_error
from chapters.dialects.chat_relay import error_body
from chapters.dialects.content import texts_of, without
from chapters.dialects.lenient import text_from
from chapters.dialects.typed_relay import Part, TypedRelay, changed
from chapters.errors import ChaptersError

CALLS = ("function_call", "custom_tool_call")


class ResponsesRelay(TypedRelay):
    INDEX = "output_index"
    REPORTS_CUTS = False  # llama.cpp calls a reply complete even when it ran into a limit

    def __init__(self, request: Request, hidden: Collection[str]) -> None:
        super().__init__(request, hidden)
        self._envelope: Json = {"id": f"resp_{uuid4().hex}", "object": "response", "created_at": 0}
        self._envelope |= {"model": request.model, "status": "in_progress", "output": []}
        self._sequence = count()
        self._ending: Json = {}
        self._counts: Json = {}
        self._streamed: dict[object, dict[int, list[str]]] = {}  # the text that the harness got, by item and part
        self._finished_any = False
        self._unfinished: dict[object, Json] = {}  # messages that were opened and not yet closed, by id

    def begin(self) -> None:
        super().begin()
        self._streamed, self._finished_any, self._unfinished = {}, False, {}

    def _event(self, event: bytes) -> bytes:
        """Ollama never closes a message that a call follows, so the harness would lose its text. Close it here."""
        shown = super()._event(event)
        while self.round.complete and self._unfinished:
            name, item = self._unfinished.popitem()
            for closing in _closing(item, "".join(self._streamed.get(name, {}).get(0, ()))):
                shown += super()._event(sse.event_of(closing, closing["type"]))
        return shown

    def _whole(self, body: bytes) -> None:
        answer = codec.loads(body)
        if answer.get("error") or not isinstance(answer.get("output"), list):
            raise server_error(answer)
        self._end(answer)

    def finish(self) -> bytes:
        answer, usage = self._answer, self.usage()
        kinds = [[item.get("type") for item in items] for items in (self._parts, answer.get("output") or [])]
        if len(self.rounds) > 1 or (self.round.calls and kinds[0] != kinds[1]):
            answer = answer | {"output": self._parts}
        if len(self.rounds) > 1 and usage.prompt is not None:
            generated = usage.completion or 0
            answer["usage"] = self._counts | {"output_tokens": generated, "total_tokens": usage.prompt + generated}
        if not self.request.stream:
            return codec.dumps(self._without_hidden_tools(answer))
        if not answer.get("store"):  # the id of an answer that the server keeps is the way back to it
            answer = changed(answer, id=self._envelope["id"])
        return self._open() + self._write(self._ending | {"response": self._without_hidden_tools(answer)})

    def keepalive(self) -> bytes:
        return self._open() + self._own("response.in_progress", response=self._envelope)

    def failure(self, error: ChaptersError) -> bytes:
        """End the stream with two error events: the `openai` client raises on one, and Codex acts on the other."""
        body = error_body(error)
        brief = {"code": str(body["error"]["code"]), "message": str(error)}
        failed = self._envelope | {"status": "failed", "error": brief}
        return self._own("error", **brief, param=None, **body) + self._own("response.failed", response=failed)

    def _take(self, payload: Json) -> tuple[Json | None, Part | None]:
        match payload.get("type"):
            case "response.created" | "response.queued" | "response.in_progress":
                if not self._opened and all(held["type"] != payload["type"] for held in self._opening):
                    response = self._without_hidden_tools(payload["response"])
                    self._envelope |= response
                    self._opening.append(without(payload, "prompt_progress") | {"response": response})
                return None, None
            case "response.completed" | "response.incomplete":
                self._ending = payload
                self._end(payload["response"])
                return None, None
            case "response.failed":
                raise server_error(payload["response"].get("error"))
        item = payload.get("item") or {}
        name = payload.get("item_id") or item.get("id") or item.get("call_id")
        if name is None and "output_index" not in payload:
            return payload, None
        self.round.started = True
        return self._words(payload, name), self._known.get(name) or self._part_of(payload, item, name)

    def _part_of(self, payload: Json, item: Json, name: object) -> Part:
        """Return the part for an event whose id is new or missing, and remember each way that the event names it."""
        keys = [key for key in (name, item.get("call_id"), payload.get("output_index")) if key is not None]
        is_new = payload.get("type") == "response.output_item.added"
        known = [] if is_new else [self._known[key] for key in keys if key in self._known]
        part = known[0] if known else Part(_tool_of(item))
        self._known |= dict.fromkeys(keys, part)
        return part

    def _words(self, payload: Json, name: object) -> Json:
        """Record an event's text. Where the harness gets other text, it does so in each event that repeats it."""
        index = payload.get("content_index") or 0
        match payload.get("type"):
            case "response.output_text.delta" if payload["delta"]:
                text = self.add_text(payload["delta"])
                self._streamed.setdefault(name, {}).setdefault(index, []).append(text)
                return payload if text is payload["delta"] else changed(payload, delta=text)
            case "response.reasoning_text.delta":
                self.add_reasoning(payload["delta"])
                self._streamed.setdefault(name, {})
            case "response.output_text.done":
                return self._as_streamed(payload, name, index)
            case "response.content_part.done":
                return changed(payload, part=self._as_streamed(payload["part"], name, index))
            case "response.output_item.added" if name and payload["item"].get("type") == "message":
                self._unfinished[name] = payload["item"]
            case "response.output_item.done":
                self._finished_any = True
                self._unfinished.pop(name, None)
                return changed(payload, item=self._finish_item(payload["item"]))
        return payload

    def _as_streamed(self, part: Json, name: object, index: int) -> Json:
        pieces = self._streamed.get(name, {}).get(index)
        return changed(part, text="".join(pieces)) if pieces and len(self.rounds) > 1 else part

    def _finish_item(self, item: Json) -> Json:
        kind, name, parts = item.get("type"), item.get("id"), item.get("content") or []
        if kind in CALLS:
            self.round.calls.append(read_call(item))
        elif name in self._streamed:
            item = changed(item, content=[self._as_streamed(part, name, index) for index, part in enumerate(parts)])
        elif kind == "message":
            parts = [changed(part, text=self.add_text(part["text"])) if part.get("text") else part for part in parts]
            item = changed(item, content=parts)
        elif kind == "reasoning":
            self.round.reasoning.append(reasoning_in(item))
            if reasoning_in(item) and not parts:
                self.round.rest = {"reasoning": without_reasoning(item)}
        self._keep(item, _tool_of(item))
        return item

    def _end(self, answer: Json) -> None:
        self._answer = answer
        # One that is in the answer is known to the harness, or else was closed under another id.
        if "message" in [
            item.get("type") for item in answer.get("output") or []
        ]:  # all are read, so a bad one fails here
            self._unfinished = {}
        if not self._finished_any:
            for item in answer.get("output") or []:
                self._finish_item(item)
        usage = answer.get("usage")
        if usage:
            self._counts = usage
            cached = (usage.get("input_tokens_details") or {}).get("cached_tokens")
            self.round.usage = Usage(usage.get("input_tokens"), cached, usage.get("output_tokens"))
        limit, generated = self.request.output_limit, self.round.usage.completion or 0
        self.round.cut_short = answer.get("status") == "incomplete" or (limit is not None and generated >= limit)
        self.round.complete = True

    def _hides(self, schema: Json) -> bool:
        return schema.get("type") == "function" and schema.get("name") in self.hidden

    def _without_hidden_tools(self, answer: Json) -> Json:
        """Leave the hidden tools out of an answer, since some servers repeat the request's tools."""
        tools = answer.get("tools")
        return changed(answer, tools=tools and [tool for tool in tools if not self._hides(tool)])

    def _write(self, payload: Json, original: bytes = b"") -> bytes:
        numbered = changed(payload, sequence_number=next(self._sequence))
        return super()._write(numbered, original if numbered is payload else b"")

    def _own(self, kind: str, **fields: object) -> bytes:
        return self._write({"type": kind, "sequence_number": 0, **fields})

    def _own_opening(self) -> Json:
        return {"type": "response.created", "sequence_number": 0, "response": self._envelope}

    def _said(self, text: str) -> tuple[Json, Iterable[Json]]:
        part = _text_part(text)
        name = f"msg_{uuid4().hex}"
        item = {"type": "message", "id": name, "role": "assistant", "status": "completed", "content": [part]}
        answer = self._envelope | {"status": "completed", "output": [item]}
        place = {"item_id": name, "output_index": 0, "content_index": 0}
        events: dict[str, Json] = {
            "output_item.added": {"output_index": 0, "item": item | {"status": "in_progress", "content": []}},
            "content_part.added": {**place, "part": part | {"text": ""}},
            "output_text.delta": {**place, "delta": text, "logprobs": []},
        }
        return answer, [*_typed(events), *_closing(item, text), *_typed({"completed": {"response": answer}})]


def read_call(item: Json) -> ToolCall:
    """Read a tool call. A custom tool takes bare text, which stands here as its one argument."""
    call = ToolCall(
        text_from(item.get("call_id")),
        text_from(item.get("name")),
        text_from(item.get("arguments")),
        without(item, "call_id", "name", "arguments", "input"),
    )
    return call if item["type"] == "function_call" else call.with_values({"input": item.get("input", "")})


def reasoning_in(item: Json) -> str:
    """Read a reasoning item. Ollama's has its text as a summary, and again as `encrypted_content`, which it reads."""
    if item.get("content"):
        return "".join(texts_of(item["content"]))
    summary = "".join(texts_of(item.get("summary")))
    return summary if item.get("encrypted_content") == summary else ""


def without_reasoning(item: Json) -> Json:
    """Return a reasoning item without its text. An empty `encrypted_content` stays to mark Ollama's form."""
    if item.get("content"):
        return without(item, "content")
    return without(item, "content", "summary") | {"encrypted_content": ""}


def with_reasoning(item: Json, text: str) -> Json:
    """Put text into what `without_reasoning` left."""
    if item.get("encrypted_content") == "" and "summary" not in item:
        return item | {"summary": [{"type": "summary_text", "text": text}], "encrypted_content": text}
    return item | {"content": [{"type": "reasoning_text", "text": text}]}


def _text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _closing(item: Json, text: str) -> list[Json]:
    """The events that end a message of one part. The relay gives them their numbers."""
    part, place = _text_part(text), {"item_id": item.get("id"), "output_index": 0, "content_index": 0}
    events: dict[str, Json] = {
        "output_text.done": {**place, "text": text, "logprobs": []},
        "content_part.done": {**place, "part": part},
        "output_item.done": {"output_index": 0, "item": item | {"status": "completed", "content": [part]}},
    }
    return _typed(events)


def _typed(events: dict[str, Json]) -> list[Json]:
    return [{"type": f"response.{kind}", "sequence_number": 0, **event} for kind, event in events.items()]


def _tool_of(item: Json) -> str | None:
    return item.get("name", "") if item.get("type") in CALLS else None
