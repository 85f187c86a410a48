"""`chapters launch`: run a harness through the proxy, with nothing to set up."""

import asyncio
import os
import time

import click

from chapters.cli import output
from chapters.cli.harnesses import EPILOG, checked_model, harness_named, project_root
from chapters.cli.options import upstream_option, with_settings
from chapters.errors import ChaptersError
from chapters.harnesses.base import PLACEHOLDER_KEY
from chapters.settings import NAMES, Settings, chosen
from chapters.store.database import Store


@click.command("launch", epilog=EPILOG, context_settings={"allow_interspersed_args": False})
@click.argument("name", metavar="HARNESS")
@click.argument("arguments", metavar="[ARGS]...", nargs=-1, type=click.UNPROCESSED)
@click.option("--model", metavar="NAME", help="[default: the server's only model, or its only loaded one]")
@upstream_option("The model server.  [default: the one that is found on its usual port]")
@click.option("--port", metavar="N", help="The port of a proxy that this starts.  [default: 8484]")
@click.option("--window", metavar="N", help="The context window in tokens, if the server does not say; else a cap.")
@with_settings
def command(settings: Settings, name: str, arguments: tuple[str, ...], model: str | None) -> None:
    """Run HARNESS through the proxy, starting the proxy unless it is running.

    Options go before HARNESS, and all that follows it is the harness's. Its own configuration is not changed.
    """
    from chapters.launch import harness, proxy, savings, server  # not at the top, so that --help is quick

    launched, model = harness_named(name), "" if model is None else checked_model(model)
    if settings.replay:
        raise ChaptersError("launch needs a model server. To replay a tape, use `serve --replay` and `connect`.")
    harness.check(launched)

    given = click.get_current_context().params
    flags = {flag: value for flag, value in given.items() if flag in (*NAMES, "config") and value is not None}
    # A key is for the server that the settings name, even by default, and for no other that may be found.
    is_named = settings.upstream_key or "upstream" in chosen(flags, os.environ)
    store, key = Store(settings.store_path), settings.key or PLACEHOLDER_KEY
    with proxy.provided(store, proxy.Request(settings, flags, () if is_named else server.USUAL, model)) as running:
        model = checked_model(asyncio.run(server.find_model(running.address, key, model)))
        _say(f"{launched.name} will use {model} at {running.upstream}, through {running.address}.")
        _say(f"The proxy's log is {running.log}" if running.log else "The proxy was running, and keeps its settings.")
        began = time.time()
        root = project_root(running.address, settings.project)
        # `ollama launch` needs a -- before the harness's arguments, so people type one.
        status = harness.run(launched, root, model, key, arguments[1:] if arguments[:1] == ("--",) else arguments)
    try:
        lines = savings.described(savings.requests_since(store, settings.project, began))
    except ChaptersError as error:  # the exit status is the harness's all the same
        lines = [str(error)]
    for line in lines:
        _say(line)
    raise SystemExit(status)


def _say(line: str) -> None:
    """On standard error, since a script may be reading the harness's output."""
    output.print_line(f"chapters: {line}", err=True)
