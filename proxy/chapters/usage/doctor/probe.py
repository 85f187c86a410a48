"""Testing the cache with a made-up conversation, whose misses are diagnosed just as a real one's are."""

import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from chapters import codec
from chapters.backends.client import Client
from chapters.conversation.identity import History, Scope, extend
from chapters.conversation.message import Message, PromptHeader
from chapters.dialects.base import Prompt, Round, Usage
from chapters.dialects.chat import prompt_fields
from chapters.dialects.chat_relay import read_usage
from chapters.headers import Headers
from chapters.usage.diagnosis import Meanwhile, diagnose
from chapters.usage.doctor.check import Check, header, turn
from chapters.usage.miss import Cause
from chapters.usage.record import Sent
from chapters.usage.trace import Trace, trace_of
from chapters.window.view import Entry, View

_SCOPE = Scope("doctor", "", "chat")
_SENTENCE = "The clerk copies each line of the ledger and checks the sum. "  # 13 tokens or so
_REPLY = {"max_tokens": b"2", "temperature": b"0"}


@dataclass(frozen=True)
class _Answer:
    trace: Trace
    usage: Usage


async def probe_cache(client: Client, model: str, headers: Headers) -> AsyncIterator[Check]:
    """The server reads 5,000 tokens or so, and more if it misses. No prompt is sent twice, which can abort it."""
    head = header(f"Audit {secrets.token_hex(4)}. {_SENTENCE * 50}", tools=False)

    async def ask(messages: Sequence[Message]) -> _Answer:
        body = codec.join_object(prompt_fields(Prompt(head, messages)) | _REPLY | {"model": codec.dumps(model)})
        usage = read_usage(await client.json("POST", "/v1/chat/completions", headers, body), Usage())
        return _Answer(_trace(head, messages, usage), usage)

    # Longer than a sliding window of 1,024 and the 516 tokens before its end at which llama.cpp keeps a checkpoint.
    opening = [Message("user", f"Read this. {_SENTENCE * 160}")]
    grown = [*opening, *turn("Go on.")]
    first, second = await ask(opening), await ask(grown)
    if second.usage.cached is None or not second.usage.prompt:
        remedy = "start vLLM with --enable-prompt-tokens-details, or SGLang with --enable-cache-report"
        yield Check("cache", "warn", "the server does not report cached tokens, so misses go unnamed", remedy)
        return
    growing = _judge("cache", first, second, Meanwhile())
    if growing.verdict != "ok":
        remedy = "drop llama-server's --no-cache-prompt, or give vLLM --enable-prefix-caching"
        yield Check("cache", "fail", "the server read a conversation again that had only grown", remedy)
        return
    yield growing
    edited = [Message("user", f"Skim this. {_SENTENCE * 160}")]
    third = await ask(edited)
    yield _judge("rewinding", second, third, Meanwhile())
    await ask([Message("user", "Write a title.")])
    yield _judge("side request", third, await ask([*edited, *turn("Go on.")]), Meanwhile(rival="B"))


def _judge(name: str, earlier: _Answer, now: _Answer, meanwhile: Meanwhile) -> Check:
    cached = now.usage.cached or 0
    misses = diagnose(earlier.trace, now.trace, cached, now.usage.prefill_seconds, meanwhile)
    miss = next((miss for miss in misses if miss.cause is not Cause.EDIT), None)  # the edit is the probe's own
    if miss:
        return Check(name, "warn", f"missed {miss.cost}: {miss.detail}", miss.remedy)
    return Check(name, "ok", f"{cached:,} of {now.trace.tokens:,} tokens cached, as expected")


def _trace(head: PromptHeader, messages: Sequence[Message], usage: Usage) -> Trace:
    keys = [_SCOPE.root]
    for message in messages:
        keys.append(extend(keys[-1], message))
    sent = Sent(Prompt(head, messages), View(head, tuple(map(Entry, range(1, len(keys))))), 0, Round(usage=usage))
    return trace_of(sent, History(_SCOPE, "A", messages, keys[1:]), "")
