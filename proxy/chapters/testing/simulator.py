"""Servers whose model follows a script. One is simulated; the other has a real server read each prompt."""

import json
import re
import zlib
from abc import abstractmethod
from array import array
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import httpx

from chapters import codec
from chapters.backends.client import OPTIONAL, Client
from chapters.backends.transport import PooledTransport
from chapters.codec import Json
from chapters.conversation.message import Message
from chapters.dialects import DIALECTS
from chapters.dialects.base import Usage
from chapters.dialects.chat import read_message, write_message
from chapters.dialects.chat_relay import read_usage
from chapters.errors import ServerError
from chapters.headers import JSON_TYPE, end_to_end
from chapters.prefix import shared_length
from chapters.window.speed import Curve, Speeds

_UNSCRIPTED = Message("assistant", "This model is a recording, and has nothing more to say.")
_TURN = "<|turn|>"
# Words, numbers and punctuation fall into pieces of about the size that a subword tokenizer gives them.
_TOKEN = re.compile(r"<\|turn\|>|[ _./]?[A-Za-z][a-z]{0,7}|\d| ?[!-/:-@\[-`{-~]{1,2}|\s{1,12}|.")


class Scripted(httpx.AsyncBaseTransport):
    """A transport that gives the replies in `script` in turn.

    `seen` is the last prompt, and `used` has the counts and times of each. Writing is timed by the `machine`'s curve.
    """

    def __init__(self, machine: Speeds) -> None:
        self.machine = machine
        self.script: deque[Message] = deque()
        self.seen: list[Message] = []
        self.used: list[Usage] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if not request.url.path.endswith(DIALECTS["chat"].path):
            return await self._other(request)
        said = self.script[0] if self.script else _UNSCRIPTED
        usage = await self._read(request, said)
        written = len(_tokens(_shown(said)))
        usage = replace(usage, decode_seconds=_seconds(self.machine.writing, usage.prompt or 0, written))
        if self.script:
            self.script.popleft()
        self.seen = list(map(_message, _items(request.content)))
        self.used.append(usage)
        message = codec.loads(said.wire or write_message(said))
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if said.calls else "stop"}
        counts: Json = {"prompt_tokens": usage.prompt, "completion_tokens": written}
        counts["prompt_tokens_details"] = {"cached_tokens": usage.cached}
        # A time of 0 says that it is unknown. With none, the proxy would take the script's speed from the clock.
        timings = {"prompt_ms": 1000 * (usage.prefill_seconds or 0), "predicted_ms": 1000 * (usage.decode_seconds or 0)}
        return _reply({"choices": [choice], "usage": counts, "timings": timings})

    @abstractmethod
    async def _read(self, request: httpx.Request, said: Message) -> Usage:
        """Prefill a prompt to which the answer will be `said`."""

    @abstractmethod
    async def _other(self, request: httpx.Request) -> httpx.Response:
        """Answer a call for discovery, counting or warming."""


class Simulated(Scripted):
    """llama.cpp with one slot: a hard window, and a cache of the last prompt and reply.

    `priming` counts the seconds of reading ahead before a reply, which the harness waits for, and `warming` after one.
    """

    def __init__(self, window: int, machine: Speeds | None = None) -> None:
        super().__init__(machine or Speeds())
        self.window = window
        self.priming = self.warming = 0.0
        self._cache: Sequence[int] = ()

    @staticmethod
    def size(messages: Sequence[Message]) -> int:
        return sum(len(_tokens(_shown(message))) for message in messages)

    async def _read(self, request: httpx.Request, said: Message) -> Usage:
        text = _render(request.content)
        prompt = _tokenize(text)
        if len(prompt) >= self.window:
            message = f"request ({len(prompt)} tokens) exceeds the available context size ({self.window} tokens)"
            details = {"type": "exceed_context_size_error", "n_prompt_tokens": len(prompt), "n_ctx": self.window}
            raise ServerError(message, 400, details)
        cached = min(self._cached(prompt), len(prompt) - 1)
        self._cache = _tokenize(text.removesuffix(f"{_TURN}assistant\n") + _TURN + _shown(said))
        return Usage(len(prompt), cached, prefill_seconds=_seconds(self.machine.reading, cached, len(prompt) - cached))

    async def _other(self, request: httpx.Request) -> httpx.Response:
        match request.method, "/" + request.url.path.rpartition("/")[2]:
            case "GET", "/props":
                return _reply({"default_generation_settings": {"n_ctx": self.window}, "total_slots": 1})
            case "POST", "/apply-template":
                return _reply({"prompt": _render(request.content)})
            case "POST", "/tokenize":
                return _reply({"tokens": _tokenize(codec.loads(request.content)["content"]).tolist()})
            case "POST", "/completion" if request.extensions[OPTIONAL]:
                prompt = codec.loads(request.content)["prompt"]
                cached = self._cached(prompt)
                seconds = _seconds(self.machine.reading, cached, len(prompt) - cached)
                if self.used:
                    self.warming += seconds
                else:
                    self.priming += seconds
                self._cache = prompt
                return _reply({})
            case _:
                return _reply({"error": {"message": "The simulated server has no such route."}}, 404)

    def _cached(self, prompt: Sequence[int]) -> int:
        return shared_length(prompt, self._cache)


class Real(Scripted):
    """A real server, which prefills each prompt and writes one token that is thrown away."""

    def __init__(self, machine: Speeds) -> None:
        super().__init__(machine)
        self._server = PooledTransport()

    async def aclose(self) -> None:
        await self._server.aclose()

    async def _read(self, request: httpx.Request, said: Message) -> Usage:
        body = codec.join_object(codec.split_object(request.content) | {"max_tokens": b"1"})
        client = Client(str(request.url), self._server)
        return read_usage(await client.json("POST", "", end_to_end(request.headers.raw), body), Usage())

    async def _other(self, request: httpx.Request) -> httpx.Response:
        return await self._server.handle_async_request(request)


def _seconds(curve: Curve | None, depth: int, tokens: int) -> float:
    return curve.seconds(depth, tokens) if curve else 0.0


def _reply(body: Json, status: int = 200) -> httpx.Response:
    return httpx.Response(status, headers=[JSON_TYPE], content=codec.dumps(body))


def _items(body: bytes) -> list[bytes]:
    return codec.split_array(codec.split_object(body)["messages"])


_message = lru_cache(maxsize=4096)(read_message)


def _as_text(value: object) -> str:
    """As a template writes JSON, whatever escapes and order of keys it came with."""
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _shown(message: Message) -> str:
    calls = (f"{call.name}({_as_text(call.values)})" for call in message.calls)
    return "\n".join([message.role, message.reasoning, message.text, *calls])


def _render(body: bytes) -> str:
    tools = _as_text(codec.loads(codec.split_object(body).get("tools", b"[]")))
    return _TURN.join(["", tools, *(_shown(_message(item)) for item in _items(body)), "assistant\n"])


@lru_cache(maxsize=4096)
def _tokens(turn: str) -> "array[int]":
    return array("I", [zlib.crc32(codec.encode(token)) for token in _TOKEN.findall(_TURN + turn)])


def _tokenize(text: str) -> "array[int]":
    """Turn by turn, so that a resent history is split into tokens only once."""
    return array("I", b"".join(_tokens(turn).tobytes() for turn in text.removeprefix(_TURN).split(_TURN)))
