"""What `connect` and `launch` both take: a harness, a model's name, and the proxy's URL for a project."""

from urllib.parse import quote

import click

from chapters.harnesses import HARNESSES
from chapters.harnesses.base import Harness

NAMES = tuple(harness.name for harness in HARNESSES if harness.setup)
EPILOG = f"HARNESS is one of: {', '.join(NAMES)}."


def harness_named(name: str) -> Harness:
    for harness in HARNESSES:
        if harness.setup and name.lower() in (harness.name, *harness.aliases):
            return harness
    raise click.UsageError(f"Unknown harness {name!r}; choose from {', '.join(NAMES)}.")


def checked_model(name: str) -> str:
    if not name.strip() or not name.isprintable() or name.startswith("-"):
        raise click.UsageError(f"{name!r} is not a model name; give the name that the model server uses.")
    return name


def project_root(address: str, project: str) -> str:
    return f"{address}/p/{quote(project)}" if project else address
