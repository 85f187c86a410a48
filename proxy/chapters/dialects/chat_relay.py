"""Chat Completions replies. Events that need no change go on byte for byte."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from chapters import codec
from chapters.codec import Json
from chapters.conversation.message import ToolCall
from chapters.dialects import sse
from chapters.dialects.base import Relay, Request, Usage, expect, server_error
from chapters.dialects.lenient import object_in
from chapters.errors import ChaptersError, ServerError

REASONING = ("reasoning_content", "reasoning")


@dataclass
class _Draft:
    """A call that is still arriving. `index` is its place among those that the harness gets."""

    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    index: int | None = None


class ChatRelay(Relay):
    def __init__(self, request: Request, hidden: Collection[str]) -> None:
        super().__init__(request, hidden)
        self._wants_usage = bool(object_in(request.fields, "stream_options").get("include_usage"))
        self._envelope: Json = {"id": "chatcmpl-chapters", "created": 0, "model": request.model}
        self._opened = False
        self._drafts: list[_Draft] = []
        self._open: dict[object, _Draft] = {}  # by the server's index
        self._ended: dict[object, bool] = {}  # by index, where there are several choices
        self._ending: list[Json] = []  # held back, since the round may turn out not to be the last

    def begin(self) -> None:
        super().begin()
        self._drafts, self._open, self._ended, self._ending = [], {}, {}, []

    def _event(self, event: bytes) -> bytes:
        if event.startswith(b"error:"):  # older llama.cpp, which sends [DONE] after it
            raise server_error(codec.loads(event.removeprefix(b"error:")))
        data = sse.data_of(event)
        if data == b"[DONE]":  # some servers give no finish reason
            return self._choice(self._chunk({}, "stop"), b"") if self.round.started and not self.round.complete else b""
        try:
            chunk = codec.loads(data)
        except ValueError:
            return event
        if isinstance(chunk, dict) and (chunk.get("error") or chunk.get("object") == "error"):
            raise server_error(chunk)
        if not isinstance(chunk, dict) or "choices" not in chunk:
            return event
        progress = chunk.get("prompt_progress")
        if progress:
            self.round.progress = progress.get("processed", 0), progress.get("total", 0)
            if "return_progress" not in self.request.fields:
                return b""
        if not self._opened:
            self._envelope |= {name: chunk[name] for name in self._envelope if name in chunk}
            self._opened = True
        if chunk.get("usage") or chunk.get("timings"):
            self.round.usage = read_usage(chunk, self.round.usage)
        if not chunk["choices"]:
            if not self.round.complete:
                return event
            self._ending.append(chunk)
            return b""
        return self._choice(chunk, event)

    def _whole(self, body: bytes) -> None:
        answer = codec.loads(body)
        if not answer.get("choices"):
            raise server_error(answer)
        choice = answer["choices"][0]
        self._take_words(choice["message"])
        for index, call in enumerate(choice["message"].get("tool_calls") or []):
            self._take_call(call | {"index": index})
        self._end(choice.get("finish_reason"))
        self.round.usage = read_usage(answer, Usage())
        self._ending = [answer]

    def say(self, text: str) -> bytes:
        self.begin()
        words = {"role": "assistant", "content": self.add_text(text)}
        self.round.complete = True
        if self.request.stream:
            self._ending = [self._chunk({}, "stop")]
            return sse.event_of(self._chunk(words))
        choice = {"index": 0, "message": words, "finish_reason": "stop"}
        self._ending = [{**self._envelope, "object": "chat.completion", "choices": [choice]}]
        return b""

    def finish(self) -> bytes:
        usage = self.usage()
        counted = [chunk for chunk in self._ending if chunk.get("usage")]
        if not counted and usage.prompt is not None:
            if self.request.stream:
                self._ending.append(self._chunk({}) | {"choices": []})
            counted = self._ending[-1:]
        for chunk in counted:
            chunk["usage"] = (chunk.get("usage") or {}) | _write_usage(usage)
        if not self.request.stream:
            return codec.dumps(self._merged(self._ending[0]))
        if not self._wants_usage:
            self._drop_usage()
        return b"".join(sse.event_of(chunk | self._envelope) for chunk in self._ending) + b"data: [DONE]\n\n"

    def keepalive(self) -> bytes:
        self._opened = True
        return sse.event_of(self._chunk({}))

    def failure(self, error: ChaptersError) -> bytes:
        return sse.event_of(error_body(error))

    def _choice(self, chunk: Json, event: bytes) -> bytes:
        choice = chunk["choices"][0]
        if self.request.choices > 1:  # no hidden tool is offered, so there is nothing to take out
            self.round.started = True
            self._ended |= {each.get("index"): bool(each.get("finish_reason")) for each in chunk["choices"]}
            self.round.complete = all(self._ended.values())
            return event
        delta = choice.get("delta") or {}
        self._take_words(delta)
        parts, reason = delta.pop("tool_calls", None), choice.get("finish_reason")
        is_unchanged = not reason and len(self.rounds) == 1 and chunk.get("id") == self._envelope["id"]
        if parts:
            pieces = [(self._take_call(part), part) for part in parts]
            is_alone = not (reason or any(delta.values()))
            carrier = chunk if is_alone else self._chunk({})
            self._hold(partial(self._show_calls, carrier, pieces, event if is_alone and is_unchanged else b""))
        elif is_unchanged:
            return event
        if reason:
            self._end(reason)
            self._ending.append(chunk | {"choices": [choice | {"delta": {}}]})
            chunk = self._chunk(delta)
        if len(self.shown) > 1:
            delta.pop("role", None)
        return sse.event_of(chunk | self._envelope) if any(delta.values()) else b""

    def _take_words(self, delta: Json) -> None:
        if delta.get("content"):
            delta["content"] = self.add_text(delta["content"])
        thought = delta.get("reasoning_content") or delta.get("reasoning")
        if thought:
            self.add_reasoning(thought)

    def _take_call(self, part: Json) -> _Draft:
        """Add a delta to its call, and return that."""
        self.round.started = True
        at, function = part.get("index", 0), part.get("function") or {}
        draft = self._open.get(at)
        # Some servers number every call 0, or not at all. There a name and a new id begin the next one.
        if draft is None or (function.get("name") and any(draft.arguments) and part.get("id", draft.id) != draft.id):
            draft = self._open[at] = _Draft()
            self._drafts.append(draft)
        draft.id = expect(part.get("id") or draft.id, str, "a tool call's 'id'")
        if function.get("name") != draft.name:
            draft.name += function.get("name") or ""
        draft.arguments.append(function.get("arguments") or "")
        return draft

    def _show_calls(self, chunk: Json, pieces: list[tuple[_Draft, Json]], original: bytes) -> bytes:
        """Write a chunk's deltas of calls, without the hidden calls and with the others numbered afresh."""
        shown = []
        for draft, part in pieces:
            if draft.name not in self.hidden:
                if draft.index is None:
                    draft.index = sum(other.index is not None for other in self._drafts)
                shown.append(part | {"index": draft.index})
        if original and shown == [part for _, part in pieces]:
            return original
        choice = chunk["choices"][0] | {"delta": {"tool_calls": shown}}
        return sse.event_of(chunk | self._envelope | {"choices": [choice]}) if shown else b""

    def _end(self, reason: object) -> None:
        self.round.calls = [ToolCall(each.id, each.name, "".join(each.arguments)) for each in self._drafts]
        self.round.complete = True
        self.round.cut_short = reason == "length"

    def _merged(self, answer: Json) -> Json:
        message, whole = answer["choices"][0]["message"], self.message()
        if len(self.rounds) > 1:
            message["content"] = whole.text or message.get("content")
            if whole.reasoning:
                message[next((name for name in REASONING if name in message), REASONING[0])] = whole.reasoning
        calls = message.get("tool_calls")
        if calls:
            message["tool_calls"] = [call for at, call in enumerate(calls) if self._is_sent(self._drafts[at].name)]
            if not message["tool_calls"]:
                del message["tool_calls"]
        return answer

    def _drop_usage(self) -> None:
        """Drop usage that the harness did not ask for. llama.cpp would then put its timings on the finish chunk."""
        extra = next(({"timings": chunk["timings"]} for chunk in self._ending if "timings" in chunk), {})
        kept = [chunk for chunk in self._ending if chunk["choices"] or "usage" not in chunk]
        self._ending = [{name: value for name, value in chunk.items() if name != "usage"} | extra for chunk in kept]

    def _chunk(self, delta: Json, reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return {**self._envelope, "object": "chat.completion.chunk", "choices": [choice]}


def read_usage(answer: Json, known: Usage) -> Usage:
    usage, timings = answer.get("usage") or {}, answer.get("timings") or {}
    if "cache_n" in timings and "prompt_n" in timings:
        known = Usage(timings["cache_n"] + timings["prompt_n"], timings["cache_n"], timings.get("predicted_n"))
    if "prompt_ms" in timings:
        known = replace(known, prefill_seconds=timings["prompt_ms"] / 1000)
    if "predicted_ms" in timings:
        known = replace(known, decode_seconds=timings["predicted_ms"] / 1000)
    given = {
        "prompt": usage.get("prompt_tokens"),
        "cached": (usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        "completion": usage.get("completion_tokens"),
    }
    return replace(known, **{name: count for name, count in given.items() if isinstance(count, int)})


def error_body(error: ChaptersError) -> Json:
    kind = "invalid_request_error" if error.status < 500 else "server_error"
    details = error.details if isinstance(error, ServerError) else {}
    return {"error": {"type": kind, "param": None, "code": error.code, **details, "message": str(error)}}


def _write_usage(usage: Usage) -> Json:
    if usage.prompt is None or usage.completion is None:
        return {} if usage.prompt is None else {"prompt_tokens": usage.prompt}
    total = usage.prompt + usage.completion
    return {"prompt_tokens": usage.prompt, "completion_tokens": usage.completion, "total_tokens": total}
