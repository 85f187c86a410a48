import click

from proxy.cli import output
from proxy.cli.options import as_json, with_settings
from proxy.settings import Settings


@click.command("steer", context_settings={"ignore_unknown_options": True})
@click.argument("conversation")
@click.argument("words", nargs=-1, metavar="VERB ...")
@as_json
@with_settings
def command(settings: Settings, conversation: str, words: tuple[str, ...], as_json: bool) -> None:
    """Continue a conversation now, or manage its threads.

    The verbs are those of `::chapters` in a chat; `chapters steer ID help` lists them.
    """
    from proxy.archive.store import Store
    from proxy.steering import table
    from proxy.steering.desk import owners_desk

    store = Store(settings.store_path, create=False)
    outcome = table.run_words(owners_desk(store, settings, conversation, settings.project), words)
    if as_json:
        output.print_json({"receipt": outcome.receipt, **outcome.data})
    else:
        output.print_line(outcome.receipt)
