import os
from pathlib import Path

import click

from chapters import codec
from chapters.cli.options import with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings


@click.command("export")
@click.argument("conversation")
@click.option("-o", "--output", "file", type=click.Path(path_type=Path), help="A new file.  [default: standard output]")
@with_settings
def command(settings: Settings, conversation: str, file: Path | None) -> None:
    """Write CONVERSATION as one JSON document. It is whole and exact, secrets included."""
    from chapters.store import catalog
    from chapters.store.database import Store
    from chapters.store.export import export

    store = Store(settings.store_path, readonly=True)
    with catalog.snapshot(store):
        data = codec.dumps(export(store, catalog.find(store, conversation, settings.project))) + b"\n"
    if file is None:
        click.echo(data, nl=False)
        return
    try:
        with open(file, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as opened:
            opened.write(data)
    except OSError as error:
        raise ChaptersError(f"Cannot write {file}: {error.strerror}.") from error
