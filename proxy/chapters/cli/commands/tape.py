from pathlib import Path

import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.settings import Settings

_TAPE = click.Path(dir_okay=False, path_type=Path)


@click.group("tape")
def command() -> None:
    """Look inside tapes, and convert them."""


@command.command("list")
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@as_json
def list_(paths: tuple[Path, ...], as_json: bool) -> None:
    """Sum up tapes, or those in folders. By default, those in this folder and in ./tapes."""
    from chapters.tapes import reading

    usual = [path for path in (Path(), Path("tapes")) if path.is_dir()]
    tapes = list(map(reading.summary, reading.tapes_in(paths or usual)))
    if as_json:
        output.print_json(tapes)
    elif not tapes:
        output.print_line("No tapes. Record one with `chapters serve --record NAME.tape`.")
    else:
        columns = "tape", ">bytes", ">exchanges", ">replies", ">prompt tokens", ">cached", "models"
        rows = (
            (t.path, t.bytes, t.exchanges, t.replies, t.prompt_tokens, t.cached_tokens, ", ".join(t.models))
            for t in tapes
        )
        output.print_table(columns, rows)


@command.command("show")
@click.argument("tape", type=_TAPE)
@click.argument("number", type=int, required=False)
@as_json
def show(tape: Path, number: int | None, as_json: bool) -> None:
    """List a tape's exchanges, or print exchange NUMBER whole, as JSON."""
    from chapters.tapes import file, reading

    exchanges = file.read(tape)
    if number is not None:
        output.print_json(reading.whole(exchanges, number))
    elif as_json:
        output.print_json(list(map(reading.row, exchanges)))
    else:
        columns = ">#", "request", "status", ">messages", ">prompt", ">cached", ">seconds", "reply"
        rows = (
            (
                *(label, row.request, row.status if row.end == "complete" else row.end.replace("_", " ")),
                *(row.messages, row.prompt_tokens, row.cached_tokens, f"{row.seconds:.2f}", row.reply[:60]),
            )
            for label, row in reading.labelled_rows(exchanges)
        )
        output.print_table(columns, rows)


@command.command("convert")
@click.argument("source", type=_TAPE)
@click.argument("target", type=_TAPE)
def convert(source: Path, target: Path) -> None:
    """Write a tape again: as plain text if TARGET ends in .yaml or .yml, and otherwise packed."""
    from chapters.tapes import file

    kept = file.convert(source, target)
    output.print_line(f"Wrote {target}." + (f" The tape that was there is kept as {kept}." if kept else ""))


@command.command("diff")
@click.argument("first", type=_TAPE)
@click.argument("second", type=_TAPE)
@as_json
@with_settings
def diff(first: Path, second: Path, as_json: bool, settings: Settings) -> None:
    """Show where two tapes' requests and replies differ, and exit with 1 if they do. tape_masks apply."""
    from chapters.tapes import file, masks, reading

    changes = list(reading.changes(file.read(first), file.read(second), masks.Masks(settings.tape_masks)))
    if as_json:
        output.print_json(changes)
    elif not changes:
        output.print_line("The tapes hold the same requests and replies.")
    else:
        for change in changes:
            output.print_line(f"Exchanges {change.first or '-'} and {change.second or '-'} differ at {change.place}")
            output.print_line(f"  - {change.in_first}\n  + {change.in_second}")
    raise click.exceptions.Exit(1 if changes else 0)
