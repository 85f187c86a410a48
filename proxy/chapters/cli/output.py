"""What commands print. Archived text is anyone's text: a terminal is shown it, and never obeys it."""

import dataclasses
import json
import re
import sys
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import click

from chapters import codec
from chapters.errors import ChaptersError

if TYPE_CHECKING:
    from rich.table import Table

# Control characters but for tab and line ends, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]|\r(?!\n)")
_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
_PIPE_WIDTH = 10_000  # wide enough that a row stays on one line, for grep


def visible(text: str) -> str:
    """Return the text with each character that a terminal would act on spelled out, as in `\\x1b`."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


def print_json(value: object) -> None:
    """Print JSON, with dataclasses as objects. It is ASCII, so it is both exact and safe on a terminal."""
    click.echo(json.dumps(value, indent=2, default=dataclasses.asdict))


def print_line(text: str = "", err: bool = False) -> None:
    """Print a line of a report, which may quote archived text."""
    click.echo(visible(text), err=err)


def print_text(text: str) -> None:
    """Print archived text by itself: made visible on a terminal, and byte for byte anywhere else."""
    if sys.stdout.isatty():
        print_line(text.removesuffix("\n"))
    else:
        print_bytes(codec.encode(text))


def print_bytes(data: bytes) -> None:
    if sys.stdout.isatty():
        raise ChaptersError(f"That is {len(data):,} bytes, and not text. Send it to a file with `> FILE`.")
    click.echo(data, nl=False)


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> "Table":
    """Build a table. A column whose name starts with `>` is aligned right, and the last one shrinks to fit."""
    from rich.table import Table  # rich takes longer to import than most commands take to run
    from rich.text import Text

    made = Table(title=Text(visible(title), "bold") if title else None, title_justify="left", box=None, pad_edge=False)
    for position, name in enumerate(columns, 1):
        justify: Any = "right" if name.startswith(">") else "left"
        made.add_column(Text(name.removeprefix(">")), justify=justify, no_wrap=position < len(columns), overflow="fold")
    for row in rows:
        made.add_row(*(Text(cell(value)) for value in row))
    return made


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    from rich.console import Console

    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    with console.capture() as captured:
        console.print(table(columns, rows, title))
    click.echo("\n".join(line.rstrip(" ") for line in captured.get().splitlines()))


def cell(value: object) -> str:
    """Format a cell as one line. Whole numbers get separators, and None is a dash."""
    if type(value) is int:
        return f"{value:,}"
    return "-" if value is None else visible(str(value).replace("\n", " "))


def ago(moment: float) -> str:
    seconds = time.time() - moment
    return next((f"{seconds // size:.0f} {unit} ago" for unit, size in _UNITS if seconds >= size), "now")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def can_ask() -> bool:
    return sys.stdin.isatty()
