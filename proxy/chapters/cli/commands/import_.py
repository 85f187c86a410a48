from functools import partial
from itertools import chain
from pathlib import Path

import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--key-of", metavar="CONVERSATION", help="File it under the API key that this one used.")
@click.option("--api-key", metavar="KEY", help="File it under the API key that your harness sends.")
@as_json
@with_settings
def command(
    settings: Settings, files: tuple[Path, ...], key_of: str | None, api_key: str | None, as_json: bool
) -> None:
    """Add sessions of Claude Code, pi, Codex or Cline, transcripts, tapes or exports. - is standard input."""
    from chapters.features import importing
    from chapters.features.transcripts import reader
    from chapters.store import catalog, members
    from chapters.store.database import Store

    if key_of and api_key is not None:
        raise ChaptersError("Give --key-of or --api-key, not both.")
    transcripts = reader.read_all(files, partial(output.print_line, err=True))
    first = next(transcripts)  # before the store is opened, so that a refusal does not make one
    store = Store(settings.store_path)
    if key_of:
        owner = members.key_of(store, catalog.find(store, key_of).id)
    else:
        owner = importing.owner_for(store, settings.project) if api_key is None else store.owner(api_key)
    for transcript in chain([first], transcripts):
        done = importing.add(store, settings, transcript, owner)
        if as_json:
            output.print_json(done)
            continue
        amount = f"{output.counted(done.messages, 'message')} in {output.counted(done.chapters, 'chapter')}"
        source = f" from {transcript.name}" if len(files) > 1 else ""
        output.print_line(f"Imported {done.conversation}: {amount}{source}.")
    if as_json:
        return
    if not settings.project:
        output.print_line("It is in no project, so no other conversation can recall it. --project names one.")
    elif owner == store.owner(""):
        output.print_line("Only a harness that sends no API key can recall it. If yours sends one, add --api-key.")
