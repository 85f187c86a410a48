import time
from dataclasses import asdict
from datetime import datetime

import click

from chapters import ages
from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings
from chapters.store import catalog
from chapters.store.database import Store
from chapters.usage.summary import Selection, Summary, summarise

_BAR = 30  # characters for the whole prompt


@click.command("stats")
@click.argument("conversation", default="")
@click.option("--since", metavar="WHEN", help="Only later requests: an age such as 12h, or a date such as 2026-12-14.")
@as_json
@with_settings
def command(settings: Settings, conversation: str, since: str | None, as_json: bool) -> None:
    """Show the cache's hits and misses, why views were continued, speeds, and what fills the window."""
    from chapters.features import pace_report

    store = Store(settings.store_path, readonly=True)
    chosen = conversation and catalog.find(store, conversation, settings.project).id
    selection = Selection(settings.project, chosen, 0 if since is None else _moment(since))
    summary, paces = summarise(store, selection), pace_report.paces(store, settings, selection)
    if as_json:
        output.print_json(asdict(summary) | {"speeds": paces})
    elif not summary.requests:
        output.print_line(f"No requests since {since}." if since else "No requests yet.")
    else:
        _print_totals(summary)
        _print_misses(summary)
        _print_reasons(summary)
        for pace in paces:
            output.print_line(f"\n{pace.model} at {pace.server} {pace.rates}.\n{pace.policy}")
        _print_parts(summary)


def _moment(when: str) -> float:
    """An age, or an ISO 8601 date or time. One that names no zone is local."""
    age = ages.seconds(when)
    try:
        return datetime.fromisoformat(when.strip()).timestamp() if age is None else time.time() - age
    except ValueError as error:
        raise ChaptersError(
            f"--since cannot read {when[:40]!r}. Give {ages.EXAMPLE}, or a date such as 2026-12-14 or 2026-12-14T09:30."
        ) from error


def _print_totals(summary: Summary) -> None:
    rate = None if summary.hit_rate is None else f"{summary.hit_rate:.1%}"
    columns = ">requests", ">failed", ">prompt", ">cached", ">hit rate", ">continuations", ">deferrals", ">recalls"
    counts = summary.requests, summary.failed, summary.prompt_tokens, summary.cached_tokens
    output.print_table(columns, [(*counts, rate, summary.continuations, summary.deferrals, summary.recalls)])


def _print_misses(summary: Summary) -> None:
    output.print_line()
    if not summary.misses:
        output.print_line("The server reports no cached tokens." if summary.hit_rate is None else "No cache misses.")
        return
    rows = [
        (m.cause, m.count, m.tokens, None if m.seconds is None else f"{m.seconds:.1f}", m.remedy)
        for m in summary.misses
    ]
    output.print_table(("cause", ">count", ">tokens", ">seconds", "remedy"), rows, "Cache misses")
    for misses in summary.misses:
        if misses.evidence:
            output.print_line(f"\nMost recently, {misses.detail}:\n{misses.evidence}")


def _print_reasons(summary: Summary) -> None:
    if summary.reasons:
        output.print_line()
        output.print_table((">count", "why"), [(each.count, each.words) for each in summary.reasons], "Continuations")


def _print_parts(summary: Summary) -> None:
    total = sum(summary.parts.values())
    if total:
        rows = [
            (name, size, f"{size / total:.0%}", "#" * round(_BAR * size / total))
            for name, size in summary.parts.items()
        ]
        output.print_line(
            f"\nThe latest prompt: {total:,} tokens" + (f" of {summary.window:,}" if summary.window else "")
        )
        output.print_table(("part", ">tokens", ">share", ""), rows)
