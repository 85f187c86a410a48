import os
from pathlib import Path

import click

from proxy import codec
from proxy.cli.options import with_settings
from proxy.errors import ChaptersError
from proxy.settings import Settings


@click.command("export")
@click.argument("conversation")
@click.option("-o", "--output", "file", type=click.Path(path_type=Path), help="A new file.  [default: standard output]")
@with_settings
def command(settings: Settings, conversation: str, file: Path | None) -> None:
    """Write CONVERSATION as one JSON document. It is whole and exact, secrets included."""
    from proxy.archive import catalog
    from proxy.archive.export import export
    from proxy.archive.store import Store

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
