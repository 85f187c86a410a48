import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.settings import Settings


@click.command("list")
@click.option("--limit", metavar="N", type=click.IntRange(min=1), help="Only the N most recent.")
@as_json
@with_settings
def command(settings: Settings, limit: int | None, as_json: bool) -> None:
    """List conversations and their branches, the most recent first."""
    from chapters.store import catalog
    from chapters.store.database import Store

    found = catalog.conversations(Store(settings.store_path, readonly=True), settings.project)[:limit]
    if as_json:
        output.print_json(found)
    elif not found:
        output.print_line("There are no conversations" + (f" in {settings.project}." if settings.project else " yet."))
    else:
        rows = (
            [
                *(f"  {each.id}" if each.parent else each.id, each.parent and f"{each.parent}/m{each.fork}"),
                *(each.project or None, each.length, each.chapters, output.ago(each.updated), each.title),
            ]
            for each in found
        )
        output.print_table(
            ["Conversation", "Forks after", "Project", ">Messages", ">Chapters", "Active", "Title"], rows
        )
