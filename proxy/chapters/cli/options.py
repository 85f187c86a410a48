"""Options that commands have in common."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from chapters import settings

Command = Callable[..., None]

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_settings(command: Command) -> Command:
    """Adds --store, --project and --config. Options named after a setting reach the command inside `settings`."""

    @click.option("--store", metavar="DIR", help="Where conversations are kept.  [default: your data directory]")
    @click.option("--project", metavar="NAME", help="The project that conversations belong to.")
    @click.option("--config", metavar="FILE", help="A TOML file of settings.")
    @wraps(command)
    def loading(**options: Any) -> None:
        flags = {name: options.pop(name) for name in (*settings.NAMES, "config") if name in options}
        command(settings=settings.load(flags, os.environ), **options)

    return loading
