"""Options that commands have in common."""

import os
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from chapters import settings

Command = Callable[..., None]

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def upstream_option(about: str = "The model server.  [default: http://127.0.0.1:8080]") -> Callable[[Command], Command]:
    """Adds --upstream. Given twice, it is refused, where click would keep the last and seem to serve both."""

    def only(_context: click.Context, _option: click.Parameter, urls: tuple[str, ...]) -> str | None:
        if len(urls) > 1:
            raise click.BadParameter("give it once. For several servers, run a proxy for each or put a router between.")
        return urls[0] if urls else None

    return click.option("--upstream", metavar="URL", multiple=True, callback=only, help=about)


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
