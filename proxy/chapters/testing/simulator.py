"""Servers whose model follows a script. One is simulated; the other has a real server read each prompt."""

import json
import re
import zlib
from abc import abstractmethod
from array import array
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from functools import lru_cache

from chapters import codec
from chapters.backends.transport import Call, Reply, Transport
from chapters.codec import Json
from chapters.conversation.message import Message
from chapters.dialects import DIALECTS
from chapters.dialects.base import Usage
from chapters.dialects.chat import read_message, write_message
from chapters.dialects.chat_relay import read_usage
from chapters.errors import ServerError
from chapters.prefix import shared_length

_UNSCRIPTED = Message("assistant", "This model is a recording, and has nothing more to say.")
_TURN = "<|turn|>"
# Words, numbers and punctuation fall into pieces of about the size that a subword tokenizer gives them.
_TOKEN = re.compile(r"<\|turn\|>|[ _./]?[A-Za-z][a-z]{0,7}|\d| ?[!-/:-@\[-`{-~]{1,2}|\s{1,12}|.")


class Scripted(Transport):
    """Gives the replies in `script` in turn. `seen` is the last prompt, and `used` has the counts of each."""

    def __init__(self) -> None:
        self.script: deque[Message] = deque()
        self.seen: list[Message] = []
        self.used: list[Usage] = []

    @asynccontextmanager
    async def open(self, call: Call) -> AsyncIterator[Reply]:
        if call.path != DIALECTS["chat"].path:
            async with self._other(call) as reply:
                yield reply
            return
        said = self.script[0] if self.script else _UNSCRIPTED
        usage = await self._read(call, said)
        if self.script:
            self.script.popleft()
        self.seen = list(map(_message, _items(call.body)))
        self.used.append(usage)
        message = codec.loads(said.wire or write_message(said))
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if said.calls else "stop"}
        counts = {"prompt_tokens": usage.prompt, "completion_tokens": len(_tokens(_shown(said)))}
        yield _reply(
            {"choices": [choice], "usage": counts | {"prompt_tokens_details": {"cached_tokens": usage.cached}}}
        )

    @abstractmethod
    async def _read(self, call: Call, said: Message) -> Usage:
        """Prefill a prompt to which the answer will be `said`."""

    @abstractmethod
    def _other(self, call: Call) -> AbstractAsyncContextManager[Reply]:
        """Discovery, counting and warming."""


class Simulated(Scripted):
    """llama.cpp with one slot: a hard window, and a cache of the last prompt and reply. `warmed` counts tokens."""

    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window
        self.warmed = 0
        self._cache: Sequence[int] = ()

    @staticmethod
    def size(messages: Sequence[Message]) -> int:
        return sum(len(_tokens(_shown(message))) for message in messages)

    async def close(self) -> None:
        self._cache = ()

    async def _read(self, call: Call, said: Message) -> Usage:
        text = _render(call.body)
        prompt = _tokenize(text)
        if len(prompt) >= self.window:
            message = f"request ({len(prompt)} tokens) exceeds the available context size ({self.window} tokens)"
            details = {"type": "exceed_context_size_error", "n_prompt_tokens": len(prompt), "n_ctx": self.window}
            raise ServerError(message, 400, details)
        cached = min(self._cached(prompt), len(prompt) - 1)
        self._cache = _tokenize(text.removesuffix(f"{_TURN}assistant\n") + _TURN + _shown(said))
        return Usage(len(prompt), cached)

    @asynccontextmanager
    async def _other(self, call: Call) -> AsyncIterator[Reply]:
        match call.method, call.path:
            case "GET", "/props":
                yield _reply({"default_generation_settings": {"n_ctx": self.window}, "total_slots": 1})
            case "POST", "/apply-template":
                yield _reply({"prompt": _render(call.body)})
            case "POST", "/tokenize":
                yield _reply({"tokens": _tokenize(codec.loads(call.body)["content"]).tolist()})
            case "POST", "/completion" if call.optional:
                prompt = codec.loads(call.body)["prompt"]
                self.warmed += len(prompt) - self._cached(prompt)
                self._cache = prompt
                yield _reply({})
            case _:
                yield _reply({"error": {"message": "The simulated server has no such route."}}, 404)

    def _cached(self, prompt: Sequence[int]) -> int:
        return shared_length(prompt, self._cache)


class Real(Scripted):
    """The server prefills each prompt and writes one token, which is thrown away."""

    def __init__(self, server: Transport) -> None:
        super().__init__()
        self._server = server

    async def close(self) -> None:
        await self._server.close()

    async def _read(self, call: Call, said: Message) -> Usage:
        body = codec.join_object(codec.split_object(call.body) | {"max_tokens": b"1"})
        return read_usage(await self._server.json(replace(call, body=body)), Usage())

    def _other(self, call: Call) -> AbstractAsyncContextManager[Reply]:
        return self._server.open(call)


def _reply(body: Json, status: int = 200) -> Reply:
    async def chunks() -> AsyncIterator[bytes]:
        yield codec.dumps(body)

    return Reply(status, {"content-type": "application/json"}, chunks())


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
