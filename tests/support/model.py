"""A scripted model server on loopback: a hard window, a prefix cache, and a record of every request.

It runs in a thread of its own, so tests are plain functions. `ModelServer.generate` is the model, and knows only Chat
Completions bodies. The route of another dialect turns its request into such a body, calls `generate`, and words the
`Generation` in its own way.
"""

from __future__ import annotations

import asyncio
import json
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal, Self

from aiohttp import web

from tests.support import tokens
from tests.support.dialects import PATHS, TRANSLATED
from tests.support.dialects.common import pieces
from tests.support.template import REPLY_OPENING, Json, RefusalError, render, render_message

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
DONE = "data: [DONE]\n\n"
TEXT_FIELDS = ("reasoning_content", "reasoning", "content")
CURRENT_VISIT: ContextVar[Visit] = ContextVar("visit")  # Set for the route that is handling it.


@dataclass
class Reply:
    """What the model does with one request. Where a plain assistant message is scripted, it means `Reply(message)`."""

    message: Json = field(default_factory=lambda: {"role": "assistant", "content": "Done."})
    finish: str | None = None  # By default "stop" or "tool_calls".
    delay: float = 0  # Seconds before the first byte, headers included.
    pace: float = 0  # Seconds after each event.
    status: int = 200  # Any other is sent with `error` as the whole body: JSON, or text.
    error: Json | str | None = None  # With status 200, the event that takes the place of the stream's end.
    cut_after: int | None = None  # Send only this many events.
    drop: bool = False  # Close the socket instead of ending the body.
    extra: Json = field(default_factory=dict)  # Further fields for the response, or for each of its events.
    headers: dict[str, str] = field(default_factory=dict)


def error_body(message: str, status: int = 500, kind: str = "server_error", **details: Any) -> Json:
    return {"error": RefusalError(status, kind, message, **details).error}


def fails(status: int, message: str, kind: str = "server_error", **details: Any) -> Reply:
    """An HTTP error in llama.cpp's shape."""
    return Reply(status=status, error=error_body(message, status, kind, **details))


def fails_midway(message: Json, error: str = "Context size has been exceeded.", after: int = 2) -> Reply:
    """A stream that turns into an error event. The first event is the role, so the default lets one piece through."""
    return Reply(message, error=error_body(error), cut_after=after)


def cut_short(message: Json, after: int = 2, drop: bool = True) -> Reply:
    """A stream that just stops: with a closed socket, or else with a well-formed end to the HTTP body."""
    return Reply(message, cut_after=after, drop=drop)


@dataclass
class Visit:
    """One request, to any route."""

    method: str
    path: str
    query: Mapping[str, str]
    headers: Mapping[str, str]
    body: Any = None
    status: int = 200
    generation: bool = False  # It asked for a reply, whether or not it got one.
    prompt_tokens: int = 0
    uncached: int = 0
    generated: int = 0
    overflowed: bool = False
    was_cut: bool = False  # The reply ran into the window or a limit.
    broke_prefix: bool = False  # Its prompt does not extend that of the last generation served.
    hung_up: bool = False  # The client left before the reply ended.

    @property
    def cached(self) -> int:
        return self.prompt_tokens - self.uncached

    @property
    def chat(self) -> Json:
        """The body in Chat Completions form, whatever its dialect."""
        dialect = TRANSLATED.get(self.path.removesuffix("/count_tokens").removeprefix("/v1/"))
        return dialect.as_chat(self.body) if dialect else self.body

    @property
    def messages(self) -> list[Json]:
        return self.chat["messages"]


@dataclass
class Generation:
    visit: Visit
    reply: Reply
    message: Json
    finish: str


@dataclass
class ModelServer:
    """`flavour` says whose routes and errors to imitate; "plain" tells nothing of its window, tokenizer or cache.

    Attributes may be changed while it runs, but `flavour` and `routes` take effect at the next start.
    """

    window: int = 8192
    flavour: Literal["llama", "vllm", "plain"] = "llama"
    api_key: str | None = None
    strict: bool = True  # Refuse the message orders that `strict.jinja` refuses.
    advertised_window: int | None = None  # What discovery reports, if not the truth.
    loading: bool = False  # Answer 503 to everything.
    fragment: int = 16  # Characters in each streamed piece.
    routes: list[web.RouteDef] = field(default_factory=list)  # These go before the built-in ones.
    port: int = 0

    def __post_init__(self) -> None:
        self.replies: deque[Reply | Json] = deque()
        self.visits: list[Visit] = []
        self.cache: deque[bytes] = deque(maxlen=8)
        self._previous = b""
        self._thread: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def generations(self) -> list[Visit]:
        return [visit for visit in self.visits if visit.generation]

    @property
    def overflows(self) -> list[Visit]:
        return [visit for visit in self.visits if visit.overflowed]

    def script(self, *replies: Reply | Json) -> None:
        """Replace the queue of replies. When it is empty, the model says "Done."."""
        self.replies = deque(replies)

    def start(self) -> Self:
        """Listen, with an empty cache. The port stays the same after a stop."""
        self.cache.clear()
        self._loop = asyncio.new_event_loop()
        self._runner = self._loop.run_until_complete(self._listen())
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        return self

    def stop(self) -> None:
        if self._thread:
            asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._thread = None

    async def _listen(self) -> web.AppRunner:
        routes = [web.post("/v1/chat/completions", self.chat_completions), web.get("/v1/models", self.models)]
        routes += [web.post(PATHS[name], self.translated) for name in TRANSLATED]
        routes += [web.post("/v1/messages/count_tokens", self.count_tokens)]
        if self.flavour != "plain":
            routes += [web.get("/health", self.health), web.post("/tokenize", self.tokenize)]
        if self.flavour == "llama":
            routes += [web.get("/props", self.props), web.post("/apply-template", self.apply_template)]
            routes += [web.post("/completion", self.completion)]
        app = web.Application(client_max_size=1 << 28, middlewares=[self._receive])
        app.add_routes(self.routes + routes)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self.port).start()
        self.port = runner.addresses[0][1]
        return runner

    @web.middleware
    async def _receive(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        visit = Visit(request.method, request.path, request.query, request.headers)
        visit.generation = request.path in PATHS.values()
        CURRENT_VISIT.set(visit)
        try:
            visit.body = await request.read()
            self.visits.append(visit)
            self._admit(visit)
            response = await handler(request)
        except RefusalError as refusal:
            response = web.json_response({"error": refusal.error}, status=refusal.status)
        except web.HTTPException as error:
            response = web.json_response(error_body(error.reason, error.status, "not_found_error"), status=error.status)
        except (asyncio.CancelledError, ConnectionError):
            visit.hung_up = True
            raise asyncio.CancelledError from None
        visit.status = response.status
        return response

    def _admit(self, visit: Visit) -> None:
        """Parse the body in place, and refuse what a real server refuses before it looks at the route."""
        if visit.body and "multipart" not in visit.headers.get("Content-Type", ""):
            try:
                visit.body = json.loads(visit.body)
                json.dumps(visit.body, ensure_ascii=False).encode()  # Fails on a lone surrogate.
            except ValueError as error:
                raise RefusalError(500, "server_error", f"[json.exception.parse_error.101] {error}") from error
        if self.loading:
            raise RefusalError(503, "unavailable_error", "Loading model")
        public = ("/health", "/v1/models") if self.flavour == "llama" else ("/health",)
        key = visit.headers.get("Authorization", "").removeprefix("Bearer ") or visit.headers.get("X-Api-Key")
        if self.api_key and key != self.api_key and visit.path not in public:
            raise RefusalError(401, "authentication_error", "Invalid API Key")

    # The model

    def count(self, body: Json) -> int:
        """The prompt size of a Chat Completions request."""
        return tokens.count(render(body, strict=False))

    async def generate(self, visit: Visit, body: Json) -> Generation:
        """Prefill a Chat Completions body and take the next reply. A scripted HTTP error leaves the cache alone."""
        text = render(body, self.strict)
        prompt = tokens.encode(text)
        limit = body.get("max_completion_tokens", body.get("max_tokens"))
        visit.generation = True
        self._measure(visit, prompt, limit)
        scripted = self.replies.popleft() if self.replies else Reply()
        reply = scripted if isinstance(scripted, Reply) else Reply(scripted)
        room = self.window - visit.prompt_tokens
        message, visit.generated, visit.was_cut = spend(
            reply.message, room if limit is None or limit < 0 else min(limit, room)
        )
        if reply.status == 200:
            visit.broke_prefix = not prompt.startswith(self._previous)
            self._previous = prompt
            self.cache.append(tokens.encode(text.removesuffix(REPLY_OPENING) + as_history(message)))
        await asyncio.sleep(reply.delay)
        finish = "length" if visit.was_cut else "tool_calls" if message.get("tool_calls") else "stop"
        return Generation(visit, reply, message, reply.finish or finish)

    def _measure(self, visit: Visit, prompt: bytes, limit: int | None) -> None:
        size = visit.prompt_tokens = len(prompt) // tokens.WIDTH
        if refusal := self._overflow(size, limit or 0):
            visit.overflowed = True
            raise refusal
        cached = max((tokens.shared(prompt, old) for old in self.cache), default=0)
        visit.uncached = max(size - cached, 1)  # A real server always evaluates the last token.

    def _overflow(self, size: int, limit: int) -> RefusalError | None:
        if self.flavour == "llama" and size >= self.window:
            text = (
                f"request ({size} tokens) exceeds the available context size ({self.window} tokens), try increasing it"
            )
            return RefusalError(400, "exceed_context_size_error", text, n_prompt_tokens=size, n_ctx=self.window)
        if self.flavour != "llama" and size + max(limit, 1) > self.window:
            text = (
                f"This model's maximum context length is {self.window} tokens. However, you requested {limit} output "
                f"tokens and your prompt contains at least {max(self.window - limit, 0) + 1} input tokens."
            )
            return RefusalError(400, "BadRequestError", text)
        return None

    async def send(self, request: web.Request, reply: Reply, answer: Json | Iterable[str]) -> web.StreamResponse:
        """Send one JSON object, or a stream of server-sent events, with the faults that `reply` asks for."""
        whole = isinstance(answer, dict)
        if reply.status != 200 or (whole and reply.error):
            status = 500 if reply.status == 200 else reply.status
            if isinstance(reply.error, str):
                return web.Response(text=reply.error, status=status, headers=reply.headers)
            return web.json_response(reply.error, status=status, headers=reply.headers)
        if whole and reply.cut_after is None:
            return web.json_response(answer, headers=reply.headers)
        parts = [json.dumps(answer)[:40]] if whole else list(islice(answer, reply.cut_after))
        if reply.error:
            name = "error" if request.path == PATHS["messages"] else ""
            parts += [event(reply.error, name)] + ([DONE] if self.flavour == "vllm" else [])
        kind = "application/json" if whole else "text/event-stream"
        stream = web.StreamResponse(headers={"Content-Type": kind, **reply.headers})
        await stream.prepare(request)
        for part in parts:
            await stream.write(part.encode())
            await asyncio.sleep(reply.pace)
        if reply.drop and request.transport:
            request.transport.close()
        return stream

    # Discovery and counting

    async def health(self, _: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def props(self, _: web.Request) -> web.Response:
        settings = {"n_ctx": self.advertised_window or self.window}
        return web.json_response({"default_generation_settings": settings, "total_slots": 1, "build_info": "b9222"})

    async def models(self, _: web.Request) -> web.Response:
        window = self.advertised_window or self.window
        details = {
            "llama": {"owned_by": "llamacpp", "meta": {"n_ctx": window, "n_ctx_train": 262_144}},
            "vllm": {"owned_by": "vllm", "max_model_len": window},
            "plain": {"owned_by": "library"},
        }[self.flavour]
        return web.json_response({"object": "list", "data": [{"id": "local", "object": "model", **details}]})

    async def apply_template(self, _: web.Request) -> web.Response:
        return web.json_response({"prompt": render(CURRENT_VISIT.get().body, self.strict)})

    async def tokenize(self, _: web.Request) -> web.Response:
        body = CURRENT_VISIT.get().body
        if self.flavour == "llama":  # Given vLLM's fields, llama.cpp answers with no tokens and no error.
            return web.json_response({"tokens": tokens.unpack(tokens.encode(body.get("content", "")))})
        if "messages" not in body and "prompt" not in body:
            raise RefusalError(400, "BadRequestError", "Field required: 'prompt' or 'messages'")
        ids = tokens.unpack(tokens.encode(render(body, self.strict) if "messages" in body else body["prompt"]))
        return web.json_response(
            {"count": len(ids), "max_model_len": self.advertised_window or self.window, "tokens": ids}
        )

    async def completion(self, _: web.Request) -> web.Response:
        """Only warms the cache."""
        visit = CURRENT_VISIT.get()
        given = visit.body["prompt"]
        prompt = tokens.encode(given) if isinstance(given, str) else tokens.pack(given)
        self._measure(visit, prompt, None)
        self.cache.append(prompt)
        return web.json_response({"content": "", "stop": True, "timings": timings(visit)})

    async def count_tokens(self, _: web.Request) -> web.Response:
        return web.json_response({"input_tokens": self.count(CURRENT_VISIT.get().chat)})

    # Messages and Responses

    async def translated(self, request: web.Request) -> web.StreamResponse:
        visit, llama = CURRENT_VISIT.get(), self.flavour == "llama"
        dialect = TRANSLATED[request.path.removeprefix("/v1/")]
        made = await self.generate(visit, visit.chat)
        answer = dialect.answer(
            str(len(self.generations)), made.message, made.finish, **self._usage(visit), llama=llama
        )
        answer |= made.reply.extra
        if not visit.body.get("stream"):
            return await self.send(request, made.reply, answer)
        groups = list(dialect.events(answer, made.message, self.fragment, llama))
        written = ["".join(event(one, one["type"]) for one in group) for group in groups]
        return await self.send(request, made.reply, written[:-1] if made.reply.error else written)

    # Chat Completions

    async def chat_completions(self, request: web.Request) -> web.StreamResponse:
        visit = CURRENT_VISIT.get()
        made = await self.generate(visit, visit.body)
        base = {"id": f"chatcmpl-{len(self.generations)}", "created": 1, "model": "local", **made.reply.extra}
        if visit.body.get("stream"):
            chunks = ({**base, "object": "chat.completion.chunk", **chunk} for chunk in self._chunks(made))
            return await self.send(request, made.reply, [*map(event, chunks), DONE])
        choices = [
            {"index": index, "message": made.message, "finish_reason": made.finish}
            for index in range(visit.body.get("n") or 1)
        ]
        answer = {**base, "object": "chat.completion", "choices": choices, **self._usage(visit), **self._timings(visit)}
        return await self.send(request, made.reply, answer)

    def _chunks(self, made: Generation) -> Iterator[Json]:
        indexes = range(made.visit.body.get("n") or 1)
        for delta in deltas(made.message, self.fragment):
            yield from ({"choices": [{"index": index, "delta": delta, "finish_reason": None}]} for index in indexes)
        if made.reply.error:
            return
        last = [{"choices": [{"index": index, "delta": {}, "finish_reason": made.finish}]} for index in indexes]
        if (made.visit.body.get("stream_options") or {}).get("include_usage"):
            last.append({"choices": [], **self._usage(made.visit)})
        last[-1] |= self._timings(made.visit)
        yield from last

    def _usage(self, visit: Visit) -> Json:
        usage: Json = {
            "prompt_tokens": visit.prompt_tokens,
            "completion_tokens": visit.generated,
            "total_tokens": visit.prompt_tokens + visit.generated,
        }
        if self.flavour != "plain":
            usage["prompt_tokens_details"] = {"cached_tokens": visit.cached}
        return {"usage": usage}

    def _timings(self, visit: Visit) -> Json:
        return {"timings": timings(visit)} if self.flavour == "llama" else {}


def event(data: Json | str, name: str = "") -> str:
    return f"event: {name}\n" * bool(name) + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"


def timings(visit: Visit) -> Json:
    """As if prefill ran at 100 tokens a second."""
    return {
        "cache_n": visit.cached,
        "prompt_n": visit.uncached,
        "prompt_ms": visit.uncached * 10.0,
        "predicted_n": visit.generated,
    }


def spend(message: Json, allowed: int) -> tuple[Json, int, bool]:
    """The part of a message that `allowed` tokens can say, its size, and whether that is less than all of it."""
    left, was_cut = allowed, False

    def take(text: str) -> str:
        nonlocal left, was_cut
        size = tokens.count(text)
        if size > left:
            text, size, was_cut = tokens.truncate(text, left), left, True
        left -= size
        return text

    said = message | {key: take(message[key]) for key in TEXT_FIELDS if isinstance(message.get(key), str)}
    calls = [
        call | {"function": call["function"] | {"arguments": take(call["function"]["arguments"])}}
        for call in said.pop("tool_calls", None) or []
        if not was_cut
    ]
    return said | ({"tool_calls": calls} if calls else {}), max(allowed - left, 1), was_cut


def as_history(message: Json) -> str:
    """A reply as the next prompt will show it. One with broken arguments can never be shown again."""
    try:
        return render_message(message)
    except RefusalError:
        return REPLY_OPENING


def deltas(message: Json, size: int) -> Iterator[Json]:
    yield {"role": "assistant", "content": None}
    yield from ({key: piece} for key in TEXT_FIELDS for piece in pieces(message.get(key), size))
    for index, call in enumerate(message.get("tool_calls") or []):
        yield {"tool_calls": [{"index": index, **call, "function": {"name": call["function"]["name"]}}]}
        for piece in pieces(call["function"]["arguments"], size):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
