import sys
from typing import TYPE_CHECKING

import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings

if TYPE_CHECKING:
    from chapters.features.sharing.state import State

_REFUSALS = 10


@click.command("link")
@click.argument("url", required=False)
@click.option("--token", "has_token", is_flag=True, help="Ask for a token, or read it from standard input.")
@click.option("--key-of", metavar="CONVERSATION", multiple=True, help="Share for the API key that this one used.")
@click.option("--remove", is_flag=True, help="Stop sharing, and drop the token and what was pulled.")
@as_json
@with_settings
def command(
    settings: Settings, url: str | None, has_token: bool, key_of: tuple[str, ...], remove: bool, as_json: bool
) -> None:
    """Share a project through the git repository at URL, a path or https://. Alone, show the state."""
    from chapters.features.sharing import link, state
    from chapters.store import catalog, members
    from chapters.store.database import Store

    changes = bool(url or has_token or key_of)
    if (changes or remove) and not settings.project:
        raise ChaptersError("Only a project can be shared. Name one with --project.")
    if changes and remove:
        raise ChaptersError("--remove takes no URL, token or key.")
    store = Store(settings.store_path, readonly=not (changes or remove))
    if remove:
        link.remove(link.require(store, settings.project)[0])
    elif changes:
        url = url or link.require(store, settings.project)[0].url
        owners = [members.key_of(store, catalog.find(store, name).id) for name in key_of]
        link.create(store, settings.project, url, _token() if has_token else "", owners)
    states = state.states(store, settings.project)
    if as_json:
        output.print_json(states)
        return
    for each in states:
        _print(each)
    if not states:
        output.print_line(f"{settings.project} is not linked." if settings.project else "No project is linked.")


def _token() -> str:
    token = click.prompt("Token", hide_input=True, err=True) if output.can_ask() else sys.stdin.readline()
    if not token.strip():
        raise ChaptersError("--token reads the token from standard input, which was empty.")
    return str(token).strip()


def _print(state: "State") -> None:
    synced = f"synced {output.ago(state.synced)}" if state.synced else "not synced yet: run `chapters sync`"
    pulled = f"{output.counted(state.pulled, 'chapter')} pulled"
    output.print_line(f"{state.summary}\n  branch {state.branch}, this machine {state.machine}, {pulled}, {synced}")
    if state.unshared_keys:
        keys = output.counted(state.unshared_keys, "API key")
        output.print_line(f"  Left out: the conversations under {keys}. --key-of says which take part.")
    for path, reason in list(state.refused.items())[:_REFUSALS]:
        output.print_line(f"  Refused {path[:200]!r}: {reason}")
    if len(state.refused) > _REFUSALS:
        output.print_line(f"  {len(state.refused):,} were refused in all; --json lists them.")
