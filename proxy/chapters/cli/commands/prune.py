import time

import click

from chapters import ages
from chapters.cli.options import as_json, with_settings
from chapters.cli.removing import remove
from chapters.errors import ChaptersError
from chapters.settings import Settings


@click.command("prune")
@click.option("--older-than", metavar="AGE", help="Time since a conversation's last request, such as 12h, 30d or 8w.")
@click.option("--dry-run", is_flag=True, help="Only say what would go.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@as_json
@with_settings
def command(settings: Settings, older_than: str | None, dry_run: bool, yes: bool, as_json: bool) -> None:
    """Remove old conversations, keeping whatever a remaining branch cites.

    With no age it removes none, and only gives free space back.
    """
    from chapters.store import catalog
    from chapters.store.database import Store

    store = Store(settings.store_path, readonly=True)
    moment = None if older_than is None else time.time() - _seconds(older_than)
    old = [] if moment is None else catalog.prunable(store, moment, settings.project)
    remove(store, old, dry_run, yes, as_json, even_if_none=moment is None, idle_since=moment)


def _seconds(age: str) -> float:
    seconds = ages.seconds(age)
    if seconds is None:
        raise ChaptersError(f"{age[:40]!r} is not an age. Give {ages.EXAMPLE}.")
    return seconds
