import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.cli.removing import remove
from chapters.errors import ChaptersError
from chapters.settings import Settings


@click.command("forget")
@click.argument("conversation")
@click.option("--branches", is_flag=True, help="Also forget its branches, which share its earlier messages.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@as_json
@with_settings
def command(settings: Settings, conversation: str, branches: bool, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove CONVERSATION for good, so that its text is in no file of the store."""
    from chapters.store import catalog
    from chapters.store.database import Store

    store = Store(settings.store_path, readonly=True)
    chosen = catalog.find(store, conversation, settings.project)
    if chosen.id != conversation and not (dry_run or output.can_ask()):
        raise ChaptersError(f"Give the whole id to forget a conversation from a script. Did you mean {chosen.id}?")
    remove(store, [chosen, *(catalog.descendants(store, chosen) if branches else ())], dry_run, yes, as_json)
