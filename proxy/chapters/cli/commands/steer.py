import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.settings import Settings


@click.command("steer", context_settings={"ignore_unknown_options": True})
@click.argument("conversation")
@click.argument("words", nargs=-1, metavar="VERB ...")
@as_json
@with_settings
def command(settings: Settings, conversation: str, words: tuple[str, ...], as_json: bool) -> None:
    """Continue a conversation now, or manage its threads.

    The verbs are those of `::chapters` in a chat; `chapters steer ID help` lists them.
    """
    from chapters.features.steering import table
    from chapters.features.steering.context import owner_context
    from chapters.store.database import Store

    store = Store(settings.store_path, create=False)
    outcome = table.run_words(owner_context(store, settings, conversation, settings.project), words)
    if as_json:
        output.print_json({"receipt": outcome.receipt, **outcome.data})
    else:
        output.print_line(outcome.receipt)
