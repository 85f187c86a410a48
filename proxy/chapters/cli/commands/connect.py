"""`chapters connect`: print a harness's settings."""

import shlex
from pathlib import Path
from urllib.parse import urlsplit

import click

from chapters.cli import output
from chapters.cli.harnesses import EPILOG, checked_model, harness_named, project_root
from chapters.cli.options import with_settings
from chapters.harnesses.base import PLACEHOLDER_KEY, Setup, Target
from chapters.settings import Settings
from chapters.usage import live

FOLDER = ".config/chapters"  # from home


@click.command("connect", epilog=EPILOG)
@click.argument("harness")
@click.option("--url", metavar="URL", help="The proxy's address.  [default: the settings' host, port and project]")
@click.option(
    "--model",
    metavar="NAME",
    default="local-model",
    show_default=True,
    help="The model's name on the server. A single-model llama-server accepts any.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the settings as JSON.")
@with_settings
def command(settings: Settings, harness: str, url: str | None, model: str, as_json: bool) -> None:
    """Print the settings that point HARNESS at the proxy.

    They also stop the harness's own compaction and time-outs. No file is changed. `chapters launch` applies the same
    settings for one run.
    """
    chosen = harness_named(harness)
    own = project_root(live.address_of(settings.host, settings.port), settings.project)
    root = own if url is None else _root(url)
    setup = chosen.setup_for(Target(root, checked_model(model), str(Path.home() / FOLDER)))
    if as_json:
        files = {f"{FOLDER}/{name}": content for name, content in setup.files.items()}
        output.print_json({"command": shlex.join(setup.command), "files": files, "environment": setup.environment})
    else:
        click.echo(_instructions(setup))


def _root(url: str) -> str:
    problem = f"{url!r} is not a base URL; it should look like http://127.0.0.1:8484."
    try:
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise click.UsageError(problem) from None
    if not reachable or not url.isprintable() or any(character in url for character in " ?#"):
        raise click.UsageError(problem)
    return url.rstrip("/").removesuffix("/v1")


def _instructions(setup: Setup) -> str:
    sections = [f"# Save as ~/{FOLDER}/{name}:\n{content.rstrip()}" for name, content in setup.files.items()]
    sections.append(f"# Run:\n{setup.shell()}")
    sections.append(f'# If the proxy or the server needs an API key, put it in place of the key "{PLACEHOLDER_KEY}".')
    return "\n\n".join(sections)
