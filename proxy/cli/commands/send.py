import click

from proxy.cli import output
from proxy.cli.options import as_json, with_settings
from proxy.settings import Settings


@click.command("send")
@click.argument("conversation", metavar="ID")
@click.argument("text")
@as_json
@with_settings
def command(settings: Settings, conversation: str, text: str, as_json: bool) -> None:
    """Send a message to a conversation, with its next request."""
    from proxy.archive.store import Store
    from proxy.steering.messages import deliver

    outcome = deliver(Store(settings.store_path, create=False), conversation, text, project=settings.project)
    if as_json:
        output.print_json(outcome.data)
    else:
        output.print_line(outcome.receipt)
