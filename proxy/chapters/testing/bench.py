"""Scoring settings on a user's own conversations: the time, the cache hits, and what stayed in view."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec

from chapters.conversation.message import Message
from chapters.dialects.chat import read_message, write_message
from chapters.features.transcripts.transcript import Transcript
from chapters.settings import Settings
from chapters.testing.simulator import Real, Simulated
from chapters.testing.stage import THINKING_SECONDS, staged
from chapters.testing.visibility import Share, Visibility
from chapters.window.reasons import Reason
from chapters.window.speed import Speeds

SIMULATED_WINDOW = 32_768


@dataclass(frozen=True)
class Bench:
    """Writing is timed by the `machine`'s curve, and so is reading unless the server is `real`."""

    real: bool
    machine: Speeds
    model: str
    api_key: str


@dataclass(frozen=True)
class Score:
    """`cached_tokens` is None when the server does not report it, and `task_seconds` when writing has no curve."""

    transcript: str
    settings: str
    window: int | None
    requests: int
    task_seconds: float | None
    wait_seconds: float
    worst_seconds: float
    prompt_tokens: int
    cached_tokens: int | None
    continuations: int
    continuations_for_speed: int
    deferrals: int
    edits_seen: Share
    paths_seen: Share
    arrived_whole: Share


async def play(bench: Bench, transcript: Transcript, label: str, settings: Settings, tick: Callable[[], None]) -> Score:
    server = Real(bench.machine) if bench.real else Simulated(settings.window or SIMULATED_WINDOW, bench.machine)
    transcript = _never_cached(transcript) if bench.real else transcript
    visibility, waits = Visibility(), []
    async with staged(msgspec.structs.replace(settings, port=0), server, bench.api_key) as stage:
        warming = writing = 0.0
        for at in transcript.replies:
            seconds = await stage.ask(transcript, at, bench.model)
            if isinstance(server, Simulated):
                reading = sum(usage.prefill_seconds or 0 for usage in server.used)
                seconds = server.priming + reading + max(0.0, warming - THINKING_SECONDS)
                warming, server.priming, server.warming = server.warming, 0.0, 0.0
            waits.append(seconds)
            writing += sum(usage.decode_seconds or 0 for usage in server.used)
            visibility.score(transcript.messages[:at], transcript.messages[at], server.seen)
            tick()
        reports = stage.reports(len(waits))
    return Score(
        transcript.name,
        label,
        reports[-1].window,
        len(waits),
        round(sum(waits) + writing, 3) if bench.machine.writing else None,
        round(sum(waits), 3),
        round(max(waits), 3),
        sum(report.all_prompt or 0 for report in reports),
        _sum([report.all_cached for report in reports]),
        sum(len(report.continuations) for report in reports),
        sum(report.reasons.count(Reason.SPEED) for report in reports),
        sum(len(report.deferrals) for report in reports),
        visibility.edits,
        visibility.paths,
        visibility.whole,
    )


def total(scores: Sequence[Score]) -> Score:
    """Of scores that have the same settings."""
    first, *rest = scores
    named = ("transcript", "settings", "window", "task_seconds", "worst_seconds", "cached_tokens")
    sums = {name: sum((vars(s)[name] for s in rest), value) for name, value in vars(first).items() if name not in named}
    worst, cached = max(score.worst_seconds for score in scores), _sum([score.cached_tokens for score in scores])
    task = None if first.task_seconds is None else sum(score.task_seconds or 0 for score in scores)
    return replace(first, transcript="all", task_seconds=task, worst_seconds=worst, cached_tokens=cached, **sums)


def _sum(counts: Sequence[int | None]) -> int | None:
    return None if all(count is None for count in counts) else sum(filter(None, counts))


def _never_cached(transcript: Transcript) -> Transcript:
    """With a new first word, or each run would find the prompts of the one before in the server's cache."""
    header = transcript.header
    text = "\n".join(read_message(item).text for item in header.wire)
    system = write_message(Message("system", f"{secrets.token_hex(4)}\n{text}"))
    return replace(transcript, header=replace(header, wire=(system,)))
