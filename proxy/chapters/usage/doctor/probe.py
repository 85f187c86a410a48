"""Testing the cache with a made-up conversation, whose misses are diagnosed just as a real one's are."""

import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from chapters import codec
from chapters.backends.model import Model
from chapters.backends.servers.base import Server
from chapters.conversation.identity import History, Scope, extend
from chapters.conversation.message import Message, PromptHeader
from chapters.dialects.base import Prompt, Round, Usage
from chapters.dialects.chat import prompt_fields
from chapters.dialects.chat_relay import read_usage
from chapters.usage.diagnosis import Meanwhile, diagnose
from chapters.usage.doctor.check import Check, header, turn
from chapters.usage.miss import Cause
from chapters.usage.record import Sent
from chapters.usage.reporting import CacheReports
from chapters.usage.trace import Trace, trace_of
from chapters.window.view import Entry, View

_SCOPE = Scope("doctor", "", "chat")
_SENTENCE = "The clerk copies each line of the ledger and checks the sum. "  # 13 tokens or so
_REPLY = {"max_tokens": b"2", "temperature": b"0"}


@dataclass(frozen=True)
class _Answer:
    trace: Trace
    usage: Usage
    block: int


async def probe_cache(model: Model) -> AsyncIterator[Check]:
    """The server reads 5,000 tokens or so, and more if it misses. No prompt is sent twice, which can abort it."""
    head = header(f"Audit {secrets.token_hex(4)}. {_SENTENCE * 50}", tools=False)
    server, api, reports = model.server, model.api, CacheReports()

    async def ask(messages: Sequence[Message]) -> _Answer:
        body = codec.join_object(prompt_fields(Prompt(head, messages)) | _REPLY | {"model": codec.dumps(model.name)})
        answer = await api.client.json("POST", "/v1/chat/completions", api.headers, body)
        usage = reports.measured(model.name, server, read_usage(answer, Usage()))
        return _Answer(_trace(head, messages, usage), usage, reports.block(model.name, server))

    # Longer than a sliding window of 1,024 and the 516 tokens before its end at which llama.cpp keeps a checkpoint.
    opening = [Message("user", f"Read this. {_SENTENCE * 160}")]
    grown = [*opening, *turn("Go on.")]
    first, second = await ask(opening), await ask(grown)
    if second.usage.cached is None or not second.usage.prompt:
        remedy = server.remedies.get("report", "see whether the server has a setting for that")
        yield Check("cache", "warn", "the server does not report cached tokens, so misses go unnamed", remedy)
        return
    growing = _judge("cache", first, second, Meanwhile(), server)
    if growing.verdict != "ok":
        remedy = server.remedies.get("cache", "turn on the server's prefix cache")
        yield Check("cache", "fail", "the server read a conversation again that had only grown", remedy)
        return
    yield growing
    edited = [Message("user", f"Skim this. {_SENTENCE * 160}")]
    third = await ask(edited)
    yield _judge("rewinding", second, third, Meanwhile(), server)
    await ask([Message("user", "Write a title.")])
    yield _judge("side request", third, await ask([*edited, *turn("Go on.")]), Meanwhile(rival="B"), server)


def _judge(name: str, earlier: _Answer, now: _Answer, meanwhile: Meanwhile, server: Server) -> Check:
    cached = now.usage.cached or 0
    misses = diagnose(earlier.trace, now.trace, cached, now.usage.prefill_seconds, meanwhile, now.block)
    miss = next((miss for miss in misses if miss.cause is not Cause.EDIT), None)  # the edit is the probe's own
    if miss:
        return Check(name, "warn", f"missed {miss.cost}: {miss.detail}", server.remedies.get(miss.cause, miss.remedy))
    return Check(name, "ok", f"{cached:,} of {now.trace.tokens:,} tokens cached, as expected")


def _trace(head: PromptHeader, messages: Sequence[Message], usage: Usage) -> Trace:
    keys = [_SCOPE.root]
    for message in messages:
        keys.append(extend(keys[-1], message))
    sent = Sent(Prompt(head, messages), View(head, tuple(map(Entry, range(1, len(keys))))), 0, Round(usage=usage))
    return trace_of(sent, History(_SCOPE, "A", messages, keys[1:]), "")
