from dataclasses import asdict, replace

import click

from proxy.cli import output
from proxy.cli.options import as_json, with_settings
from proxy.errors import ChaptersError
from proxy.settings import Settings


@click.command("search")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--in", "within", metavar="ID", help="Search one conversation, with what it inherits, as recall does.")
@click.option("--limit", metavar="N", type=click.IntRange(1, 10_000), default=20, show_default=True, help="Most lines.")
@as_json
@with_settings
def command(settings: Settings, words: tuple[str, ...], within: str | None, limit: int, as_json: bool) -> None:
    """Find lines in every conversation, the best first.

    QUERY is words, an identifier, /regex/ or /regex/i. Put `--` before one that begins with a dash.
    """
    from proxy.archive import catalog
    from proxy.archive.search import hit_line
    from proxy.archive.store import Store

    if not (query := " ".join(words).strip()):
        raise ChaptersError("The query is empty. Give words, an identifier or a /regex/.")
    store = Store(settings.store_path, readonly=True)
    if within is None:
        hits = catalog.search(store, query, limit, settings.project)
    else:
        hits = catalog.search_in(store, catalog.find(store, within, settings.project).id, query, limit)
    if as_json:
        output.print_json([asdict(hit) | asdict(hit.source) | {"source": str(hit.source)} for hit in hits])
        return
    for hit in hits:
        output.print_line(hit_line(replace(hit, text=hit.text.removesuffix("\r"))))
    if not hits:
        output.print_line("Nothing matches. Try fewer or other words, or a /regex/.", err=True)
