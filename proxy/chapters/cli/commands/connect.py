"""`chapters connect`: print a harness's settings."""

import dataclasses
import json
from urllib.parse import urlsplit

import click

from chapters.harnesses import HARNESSES
from chapters.harnesses.base import PLACEHOLDER_KEY, Setup

NAMES = tuple(harness.name for harness in HARNESSES if harness.setup)
_SETUPS = {name: harness.setup for harness in HARNESSES for name in (harness.name, *harness.aliases)}


@click.command("connect", epilog=f"HARNESS is one of: {', '.join(NAMES)}.")
@click.argument("harness")
@click.option("--url", metavar="URL", default="http://127.0.0.1:8484", show_default=True, help="The proxy's address.")
@click.option(
    "--model",
    metavar="NAME",
    default="local-model",
    show_default=True,
    help="The model's name on the server. A single-model llama-server accepts any.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the settings as JSON.")
def command(harness: str, url: str, model: str, as_json: bool) -> None:
    """Print the settings that point HARNESS at the proxy.

    They also stop the harness's own compaction and time-outs. No file is changed.
    """
    try:
        setup = settings_for(harness, url, model)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    click.echo(json.dumps(dataclasses.asdict(setup), indent=2) if as_json else _instructions(setup))


def settings_for(harness: str, base_url: str, model: str) -> Setup:
    """The set-up for `harness` to reach `model` through the proxy at `base_url` (with or without `/v1`).

    Raises `ValueError`, with a message for the user, if one of the three is unusable.
    """
    build = _SETUPS.get(harness.lower())
    if build is None:
        raise ValueError(f"Unknown harness {harness!r}; choose from {', '.join(NAMES)}.")
    if not model.strip() or not model.isprintable() or model.startswith("-"):
        raise ValueError(f"{model!r} is not a model name; give the name that the model server uses.")
    return build(_root(base_url), model)


def _root(url: str) -> str:
    problem = f"{url!r} is not a base URL; it should look like http://127.0.0.1:8484."
    try:
        parts = urlsplit(url)
        reachable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        raise ValueError(problem) from None
    if not reachable or not url.isprintable() or any(character in url for character in " ?#"):
        raise ValueError(problem)
    return url.rstrip("/").removesuffix("/v1")


def _instructions(setup: Setup) -> str:
    sections = [
        f"# Save as ~/{path}, or merge into that file if you have one:\n{content.rstrip()}"
        for path, content in setup.files.items()
    ]
    sections.append(f"# Run:\n{setup.shell()}")
    sections.append(f'# If the model server needs an API key, put it in place of the key "{PLACEHOLDER_KEY}".')
    return "\n\n".join(sections)
