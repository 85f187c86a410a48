import click

from chapters.cli import output
from chapters.cli.options import with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings, is_base_url
from chapters.store import token
from chapters.store.database import Store
from chapters.usage import live


@click.command("dashboard")
@click.option("--url", metavar="URL", help="The proxy's address, if it is behind a tunnel or inside your own app.")
@click.option("--token", "only_token", is_flag=True, help="Print the token that scripts send to /chapters/ routes.")
@with_settings
def command(settings: Settings, url: str | None, only_token: bool) -> None:
    """Print a link that signs one browser in to the dashboard."""
    if url is not None and not is_base_url(url):
        raise ChaptersError("--url must be like http://127.0.0.1:8484, with no password, query or route.")
    store = Store(settings.store_path, readonly=True)
    own = token.read(store)
    if own is None:
        raise ChaptersError(f"There is no token in {store.root / token.FILE}. The proxy makes one when it starts.")
    if only_token:
        output.print_line(own.secret)
        return
    address = url or (live.state(store) or {}).get("address")
    if not address:
        raise ChaptersError(
            f"No proxy is serving {store.root}. Start `chapters serve`, or give --url for one inside your own app."
        )
    output.print_line(own.link(address.rstrip("/").removesuffix("/v1")))
