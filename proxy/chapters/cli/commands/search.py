from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings

if TYPE_CHECKING:
    from chapters.search.results import Result


@click.command("search")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--in", "within", metavar="ID", help="Search one conversation, with what it inherits, as recall does.")
@click.option("--limit", metavar="N", type=click.IntRange(1, 10_000), default=20, show_default=True, help="Most lines.")
@as_json
@with_settings
def command(settings: Settings, words: tuple[str, ...], within: str | None, limit: int, as_json: bool) -> None:
    """Find lines in every conversation, in labels, rules and pulled chapters, the best first.

    QUERY is words, an identifier, /regex/ or /regex/i. Put `--` before one that begins with a dash.
    """
    from chapters.search import results
    from chapters.search.ranking import hit_line
    from chapters.store import catalog
    from chapters.store.database import Store

    query = " ".join(words).strip()
    if not query:
        raise ChaptersError("The query is empty. Give words, an identifier or a /regex/.")
    store = Store(settings.store_path, readonly=True)
    if within is None:
        hits = results.search(store, query, limit, settings.project)
    else:
        hits = results.search_in(store, catalog.find(store, within, settings.project).id, query, limit)
    found = results.grouped(hits) if settings.project and not within else [results.Result([hit]) for hit in hits]
    if as_json:
        output.print_json([_as_json(finding) for finding in found])
        return
    for finding in found:
        lines = [hit_line(replace(hit, text=hit.text.removesuffix("\r"))) for hit in finding.hits]
        if len(lines) > 1:
            lines = [f"{finding.ref}, {output.ago(finding.time)}", *(f"  {line}" for line in lines)]
        output.print_line("\n".join(lines))
    if not hits:
        output.print_line("Nothing matches. Try fewer or other words, or a /regex/.", err=True)


def _as_json(finding: "Result") -> dict[str, object]:
    """Its best line, with the others that were joined to it."""
    best, *others = (
        asdict(hit) | {"source": str(hit.source), "conversation": hit.source.name, "number": hit.source.first}
        for hit in finding.hits
    )
    return best | {"ref": finding.ref, "time": finding.time, "joined": others}
