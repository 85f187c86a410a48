from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import click

from proxy.cli import output
from proxy.cli.options import as_json, with_settings
from proxy.errors import ChaptersError
from proxy.settings import Settings

if TYPE_CHECKING:
    from proxy.archive.findings import Finding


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
    from proxy.archive import catalog, findings
    from proxy.archive.search import hit_line
    from proxy.archive.store import Store

    if not (query := " ".join(words).strip()):
        raise ChaptersError("The query is empty. Give words, an identifier or a /regex/.")
    store = Store(settings.store_path, readonly=True)
    if within is None:
        hits = findings.search(store, query, limit, settings.project)
    else:
        hits = findings.search_in(store, catalog.find(store, within, settings.project).id, query, limit)
    found = findings.joined(hits) if settings.project and not within else [findings.Finding([hit]) for hit in hits]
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


def _as_json(finding: "Finding") -> dict[str, object]:
    """Its best line, with the others that were joined to it."""
    best, *others = (
        asdict(hit) | {"source": str(hit.source), "conversation": hit.source.name, "number": hit.source.first}
        for hit in finding.hits
    )
    return best | {"ref": finding.ref, "time": finding.time, "joined": others}
