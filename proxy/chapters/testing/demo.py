"""The first minute: a recorded conversation goes through the real proxy, with a commentary on what the proxy did."""

import asyncio
from collections.abc import Callable, Iterator

from chapters.errors import ChaptersError
from chapters.settings import Settings
from chapters.testing import story
from chapters.testing.simulator import Simulated
from chapters.testing.stage import staged
from chapters.usage.report import RequestStats

WINDOW = 8192


async def demo(port: int, stay: bool, say: Callable[[str], None]) -> None:
    """With `stay`, the proxy and its dashboard run until this is cancelled."""
    transcript, server = story.story(), Simulated(WINDOW)
    say("The model in this demo is a recording: its replies are fixed, and its tokens and cache are simulated.")
    say(f"The proxy is the real one, on a scratch store, with a window of {WINDOW:,} tokens.\n")
    async with staged(Settings(port=port), server) as stage:
        say(f"user: {transcript.messages[0].text}\n\n  message  prompt  cached  what the proxy did")
        *work, last = transcript.replies
        for at in work:
            await stage.ask(transcript, at, "recording")
            say(_row(stage.reports(1)[0]))

        say(f"\nuser: {story.QUESTION}\n")
        await stage.ask(transcript, last, "recording", first=[story.LOOKUP])
        found = next((line for line in server.seen[-1].text.splitlines() if story.SEED in line), None)
        if not found:
            raise ChaptersError("The demo's recall found nothing. Please report this as a bug.")
        say(_row(stage.reports(1)[0]))
        say(f"\nThe log left the window long ago. The model searched the archive and got back:\n  {found.strip()}\n")
        say(f"model: {story.ANSWER}\n")

        reports = stage.reports(len(transcript.replies))
        prompt, cached = sum(r.all_prompt or 0 for r in reports), sum(r.all_cached or 0 for r in reports)
        whole, largest = server.size(transcript.messages), max(report.prompt or 0 for report in reports)
        say(
            f"The conversation grew to {whole:,} tokens, and the largest of its {len(reports)} prompts was {largest:,}."
        )
        say(f"Of {prompt:,} prompt tokens, {cached:,} ({cached / prompt:.0%}) came from the cache.\n")
        until = "until you press Ctrl-C" if stay else "with --wait it stays up"
        say(f"Dashboard: {stage.dashboard} ({until})")
        say("With your own model: chapters serve --upstream http://127.0.0.1:8080")
        if stay:
            await asyncio.Event().wait()


def _row(report: RequestStats) -> str:
    counts = f"  {f'm{report.length}':>7}  {report.prompt or 0:>6,}  {report.cached or 0:>6,}"
    return f"{counts}  {'; '.join(_events(report))}".rstrip()


def _events(report: RequestStats) -> Iterator[str]:
    for number, before, after in report.deferrals:
        yield f"deferred m{number}: stored about {before:,} tokens, showed {after:,}"
    for before, after in report.continuations:
        yield f"continued from a table of contents: {before:,} -> {after:,} tokens"
    if report.recalls:
        yield "answered a recall, which the harness never saw"
