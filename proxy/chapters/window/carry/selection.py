"""Sharing a continuation's tokens among the things that it can carry."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from chapters.conversation import activity, habits
from chapters.window import quoting, wording
from chapters.window.carry import findings, sources, status, trail
from chapters.window.carry.files import files_in_hand
from chapters.window.carry.requests import past_requests
from chapters.window.carry.sources import Source
from chapters.window.carry.trail import Trail
from chapters.window.carry.work import Use, Work
from chapters.window.context import Context
from chapters.window.segmentation import one_line

_OF_A_USUAL_ROOM = 0.36
# A small room carries a larger share of itself. Continuing more often costs seconds, and forgetting costs the run.
_OF_A_SMALL_ROOM, _ENOUGH = 0.6, 1500
_GROWTH = 0.3
_SOURCES = 0.5  # of the tokens, at most
_LEAST = 60  # tokens that a short section gets even in the smallest room
_HALF_LIFE = 60  # messages after which a request that stands by itself no longer needs the reply before it
_MOST_DESCRIBED = 4
_LARGEST_CALLS = 300  # tokens of a step that fetched a source, beyond which the source is quoted instead


@dataclass(frozen=True)
class Carried:
    """The sections of a TOC that describe the work, and the steps that follow it."""

    trail: Trail
    requests: str = ""
    sources: str = ""
    findings: str = ""
    status: str = ""
    files: str = ""
    last_step: str = ""
    last_reply: str = ""


def allowance(context: Context, room: int) -> int:
    """The most tokens to carry in a room, the user's past requests included."""
    wanted = min(_wanted(context), context.brief.most_tokens or _wanted(context))
    return int(min(wanted, max(room * _OF_A_USUAL_ROOM, min(room * _OF_A_SMALL_ROOM, _ENOUGH))))


def _wanted(context: Context) -> int:
    settings = context.settings
    return int((settings.carry_tokens + settings.tail_tokens + settings.working_set_tokens) * _growth(context))


def _growth(context: Context) -> float:
    """A large room continues seldom, so each time it can afford to carry more."""
    return float(context.budget.roominess**_GROWTH)


def choose(work: Work, kept: Collection[int], tokens: int) -> Carried:
    """What to carry in `tokens`, beside the `kept` messages. Each part has a cap, and leaves the rest to the others."""
    context, size = work.context, work.counter.text
    share = min(1.0, tokens / max(_wanted(context), 1))
    is_small = tokens <= _ENOUGH
    for_requests, for_progress = max(int(tokens * 0.4), _LEAST), max(tokens // 6, _LEAST)
    last_step = "" if work.has_newest_step else _last_step(work, kept, tokens // 2)
    tokens -= size(last_step) + size(past_requests(work, kept, for_requests))
    plan = status.plan(work, max(tokens // 8, _LEAST))
    fetched = {source.number: source for source in sources.choose(work, int(tokens * _SOURCES))}
    tokens -= size(plan) + sum(size(source.text) + sources.FRAME for source in fetched.values())

    # The steps come next, but must leave room for what only the TOC can say.
    sentences = findings.ranked(work)
    available = tokens - size(findings.written(sentences, (), tokens // 4, work))
    for_steps = min(available, int(context.settings.tail_tokens * _growth(context) * (1 if is_small else share**0.5)))
    steps = _steps(work, for_steps, fetched, kept)
    # A list that leaves out what the steps show looks out of date, but a small room cannot say anything twice.
    progress = status.progress(work, steps.numbers if is_small else (), for_progress)
    if steps.tokens + size(progress) > available:
        steps = _steps(work, min(for_steps, available - for_progress), fetched, kept)
        progress = status.progress(work, steps.numbers if is_small else (), for_progress)
    tokens -= steps.tokens + size(progress)

    last_reply = _answered_reply(work, steps, min(400, tokens // 2))
    tokens -= size(last_reply)
    # A file can be read again and a finding cannot, so files give way first, bar one that was only just read.
    for_files = min(context.settings.working_set_tokens * context.budget.roominess, tokens * 0.7) * share**2
    files = files_in_hand(work, steps.whole, int(for_files), spare=int(tokens - for_files) // 2)
    return Carried(
        trail=steps,
        requests=past_requests(work, {*kept, *steps.numbers}, for_requests),
        sources="\n".join(_quoted(source) for source in fetched.values() if source.number not in steps.numbers),
        findings=findings.written(sentences, steps.whole, tokens - size(files), work),
        status="\n".join(filter(None, (progress, plan))),
        files=files,
        last_step=last_step,
        last_reply=last_reply,
    )


def _steps(work: Work, tokens: int, fetched: Mapping[int, Source], kept: Collection[int]) -> Trail:
    """The latest steps, after any that fetched a source for the same request."""
    if not work.has_newest_step:  # steps can only lead up to one that is in view
        return Trail((), work.newest, 0)
    texts = {number: source.text for number, source in fetched.items()}
    recent = trail.recent_steps(work, tokens, texts, kept)
    request = max((number for number, _ in work.requests if number < recent.start), default=0)
    entries = list(recent.entries)
    for reply in sorted({source.use.reply for source in fetched.values() if source.use} - recent.numbers):
        numbers = trail.step_at(work, reply)
        step = trail.step_entries(work, numbers, 0, texts)
        only_results = all(habits.is_output(work.messages[number - 1]) for number in numbers[1:])
        is_small = work.context.size(entry for entry in step if entry.number not in texts) <= _LARGEST_CALLS
        if reply > request and only_results and is_small:
            entries += step
    entries.sort(key=lambda entry: entry.number)
    return replace(recent, entries=trail.with_gaps_marked(entries, work))


def _answered_reply(work: Work, steps: Trail, tokens: int) -> str:
    """The reply that the current request answers, without which "do the second one" means nothing."""
    request = work.requests[-1][0] if work.requests else 0
    replies = (
        number for number in range(request - 1, max(request - 20, 0), -1) if work.messages[number - 1].from_model
    )
    number = next(replies, 0)
    text = work.messages[number - 1].text.strip() if number else ""
    is_recent = (
        work.recency(request, _HALF_LIFE) > 0.5 or work.counter.text(work.requests[-1][1] if request else "") < 15
    )
    if (
        not (text and is_recent)
        or number >= work.newest
        or number in steps.numbers
        or not work.may_carry(number)
        or tokens < 20
    ):
        return ""
    return f"m{number}:\n{quoting.quoted(work.shortened(text, number, tokens))}"


def _last_step(work: Work, kept: Collection[int], tokens: int) -> str:
    """A newest step that is too large to show, described outside the syntax of a call."""
    reply = activity.newest_reply(work.messages)
    uses = [use for use in work.uses if use.reply == reply and use.number not in kept][-_MOST_DESCRIBED:]
    lines = []
    for use in uses:
        lines.append(wording.CALLED.format(call=quoting.inline(_describe(use)), number=reply))
        lines.append(wording.ANSWERED.format(number=use.number))
        lines.append(quoting.quoted(work.shortened(use.result.text, use.number, tokens // len(uses))))
    return "\n".join(lines)


def _describe(use: Use) -> str:
    return f"{use.call.name} {one_line(use.action.command or ', '.join(use.action.paths), 200)}".strip()


def _quoted(source: Source) -> str:
    origin = _describe(source.use) if source.use else "the harness"
    heading = wording.SOURCE.format(number=source.number, origin=quoting.inline(origin))
    return f"{heading}\n{quoting.fenced(quoting.unheaded(source.text))}"
