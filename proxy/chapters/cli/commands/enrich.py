from typing import TYPE_CHECKING

import click

from chapters.cli import output
from chapters.cli.options import as_json, upstream_option, with_settings
from chapters.settings import Settings

if TYPE_CHECKING:
    from chapters.features.enrichment import Outcome, Progress, Tally


@click.group("enrich")
def command() -> None:
    """Have a model give chapters better titles, summaries and topics, and describe images."""


@command.command()
@upstream_option("The server that conversations use.  [default: http://127.0.0.1:8080]")
@click.option("--enrich-upstream", metavar="URL", help="Another server to ask.")
@click.option("--enrich-model", metavar="NAME", help="The model to ask.  [default: the one last used]")
@click.option("--limit", metavar="N", type=click.IntRange(min=1), help="Only the N newest chapters and images.")
@click.option("--retry", is_flag=True, help="Also those that got a bad answer before.")
@click.option("--now", is_flag=True, help="Even if a live conversation could lose its cache.")
@as_json
@with_settings
def run(settings: Settings, limit: int | None, retry: bool, now: bool, as_json: bool) -> None:
    """Label the chapters that have only computed labels, and describe the images that have left the view."""
    import asyncio

    from chapters.features import enrichment
    from chapters.store.database import Store

    chosen = enrichment.waiting(Store(settings.store_path, readonly=True), settings.project, retry, limit)
    outcomes = []

    async def each() -> None:
        async for outcome in enrichment.run(Store(settings.store_path), settings, chosen, now):
            outcomes.append(outcome)
            if not as_json:
                output.print_line(_line(outcome))

    asyncio.run(each())
    if as_json:
        output.print_json(outcomes)
    elif not outcomes:
        output.print_line("No chapter is waiting.")


@command.command()
@as_json
@with_settings
def report(settings: Settings, as_json: bool) -> None:
    """Count the chapters and images that a model has written about, and list those that failed."""
    from chapters.features import enrichment
    from chapters.store.database import Store

    found = enrichment.report(Store(settings.store_path, readonly=True), settings.project)
    if as_json:
        output.print_json(found)
        return
    _print_tally(found, "Chapters", "Labels", "computed")
    if found.images.written or found.images.waiting or found.images.failed:
        output.print_line()
        _print_tally(found.images, "Images", "Description", "none")


def _line(outcome: "Outcome") -> str:
    place = f"{outcome.ref}, image {outcome.image}" if outcome.image else outcome.ref
    otherwise = "has no description" if outcome.image else "keeps its computed labels"
    return f"{place}: {otherwise}. {outcome.failure}" if outcome.failure else f"{place}: {outcome.title}"


def _print_tally(found: "Progress | Tally", things: str, words: str, otherwise: str) -> None:
    rows = [[count, f"model-written, by {model}"] for model, count in found.written.items()]
    rows += [[found.waiting, f"{otherwise}, not tried yet"], [len(found.failed), f"{otherwise}, after a failure"]]
    output.print_table([f">{things}", words], rows)
    for outcome in found.failed:
        output.print_line(f"{outcome.ref}: {outcome.failure}")
