"""Anthropic Messages replies."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from uuid import uuid4

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import ToolCall
from chapters.dialects.base import Request, Usage, server_error
from chapters.dialects.content import without
from chapters.dialects.lenient import text_from
from chapters.dialects.typed_relay import Part, TypedRelay, changed
from chapters.errors import ChaptersError, ServerError

_PROMPT_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_ERROR_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    529: "overloaded_error",
}


class MessagesRelay(TypedRelay):
    INDEX = "index"

    def __init__(self, request: Request, hidden: Collection[str]) -> None:
        super().__init__(request, hidden)
        self._drafts: dict[int, tuple[ToolCall, list[str]]] = {}
        self._counts: Json = {}
        self._ending: Json = {}

    def begin(self) -> None:
        super().begin()
        self._drafts = {}

    def _whole(self, body: bytes) -> None:
        self._answer = answer = codec.loads(body)
        if not isinstance(answer.get("content"), list):
            raise server_error(answer)
        for index, block in enumerate(answer["content"]):
            self._keep(self._start(index, block), self._known[index].tool)
        self._count(answer.get("usage"), afresh=True)
        self._end(answer.get("stop_reason"))

    def finish(self) -> bytes:
        if not self.request.stream:
            return codec.dumps(self._answer | {"content": self._parts, "usage": self._usage()})
        usage = self._usage() if len(self.rounds) > 1 else self._ending.get("usage") or self._usage()
        return self._open() + self._write(self._ending | {"usage": usage}) + self._write({"type": "message_stop"})

    def keepalive(self) -> bytes:
        return self._write({"type": "ping"})

    def failure(self, error: ChaptersError) -> bytes:
        return self._write(error_body(error))

    def _take(self, payload: Json) -> tuple[Json | None, Part | None]:
        match payload.get("type"):
            case "message_start":
                self._opening = [payload]
                self._count(payload["message"].get("usage"), afresh=True)
                return None, None
            case "message_delta":
                self._ending = payload
                self._count(payload.get("usage"))
                self._end(payload["delta"].get("stop_reason"))
                return None, None
            case "message_stop" | "ping":
                return None, None
            case "content_block_start":
                payload = changed(payload, content_block=self._start(payload["index"], payload["content_block"]))
            case "content_block_delta":
                if payload["index"] in self._drafts:
                    self._drafts[payload["index"]][1].append(payload["delta"].get("partial_json") or "")
                payload = changed(payload, delta=self._words(payload["delta"]))
        if "index" not in payload:
            return payload, None
        return payload, self._known.get(payload["index"]) or self._known.setdefault(payload["index"], Part())

    def _start(self, index: int, block: Json) -> Json:
        """Read the start of a block, and return it as the harness is to get it."""
        self.round.started = True
        self._known[index] = Part()
        if block.get("type") == "tool_use":
            self._drafts[index] = read_call(block), []
            self._known[index].tool = block["name"]
        return self._words(block)

    def _words(self, part: Json) -> Json:
        if part.get("thinking"):
            self.add_reasoning(part["thinking"])
        return changed(part, text=self.add_text(part["text"])) if part.get("text") else part

    def _end(self, reason: object) -> None:
        drafts = self._drafts.values()
        self.round.calls = [replace(call, arguments="".join(pieces) or call.arguments) for call, pieces in drafts]
        self.round.complete = True
        self.round.cut_short = reason in ("max_tokens", "model_context_window_exceeded")

    def _count(self, usage: Json | None, afresh: bool = False) -> None:
        """Record usage, which comes at both ends of a stream. `input_tokens` leaves out the cached tokens."""
        if not usage:
            return
        known = {} if afresh else self._counts
        counts = self._counts = known | {name: value for name, value in usage.items() if value is not None}
        prompt = sum(counts.get(name, 0) for name in _PROMPT_COUNTS)
        self.round.usage = Usage(prompt or None, counts.get("cache_read_input_tokens"), counts.get("output_tokens"))

    def _usage(self) -> Json:
        return {"input_tokens": 0, **self._counts, "output_tokens": self.usage().completion or 0}

    def _own_opening(self) -> Json:
        return {"type": "message_start", "message": self._message([], None) | {"usage": self._usage()}}

    def _said(self, text: str) -> tuple[Json, Iterable[Json]]:
        block = {"type": "text", "text": text}
        return self._message([block], "end_turn"), [
            {"type": "content_block_start", "index": 0, "content_block": block | {"text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": block | {"type": "text_delta"}},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn", "stop_sequence": None}},
        ]

    def _message(self, content: list[Json], reason: str | None) -> Json:
        # Claude Code joins replies that have the same id.
        envelope = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": self.request.model}
        return envelope | {"content": content, "stop_reason": reason, "stop_sequence": None}


def read_call(block: Json) -> ToolCall:
    return ToolCall(
        text_from(block.get("id")),
        text_from(block.get("name")),
        "",
        without(block, "id", "name", "input"),
    ).with_values(block.get("input") or {})


def error_body(error: ChaptersError) -> Json:
    kind = _ERROR_TYPES.get(error.status, "invalid_request_error" if error.status < 500 else "api_error")
    details = error.details if isinstance(error, ServerError) else {}
    return {"type": "error", "error": {"code": error.code, **details, "type": kind, "message": str(error)}}
