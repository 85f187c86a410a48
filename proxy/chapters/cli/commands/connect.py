"""`chapters connect`: print a harness's settings."""

import dataclasses
import json

import click

from chapters.cli.harnesses import HARNESSES, PLACEHOLDER_KEY, Setup, settings_for


@click.command("connect", epilog=f"HARNESS is one of: {', '.join(HARNESSES)}.")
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


def _instructions(setup: Setup) -> str:
    sections = [
        f"# Save as ~/{path}, or merge into that file if you have one:\n{content.rstrip()}"
        for path, content in setup.files.items()
    ]
    sections.append(f"# Run:\n{setup.shell()}")
    sections.append(f'# If the model server needs an API key, put it in place of the key "{PLACEHOLDER_KEY}".')
    return "\n\n".join(sections)
