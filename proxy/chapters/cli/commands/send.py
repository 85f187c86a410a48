import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.settings import Settings


@click.command("send")
@click.argument("conversation", metavar="ID")
@click.argument("text")
@as_json
@with_settings
def command(settings: Settings, conversation: str, text: str, as_json: bool) -> None:
    """Send a message to a conversation, with its next request."""
    from chapters.features.steering.messages import deliver
    from chapters.store.database import Store

    outcome = deliver(Store(settings.store_path, create=False), conversation, text, project=settings.project)
    if as_json:
        output.print_json(outcome.data)
    else:
        output.print_line(outcome.receipt)
