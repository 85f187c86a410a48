"""The `chapters` command. Each module in `commands` is a subcommand, and holds it as `command`."""

import importlib
import pkgutil

import click

from chapters.cli import commands
from chapters.errors import ChaptersError


class _Commands(click.Group):
    """Imports only the command that is run, so that each starts quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.rstrip("_") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module in pkgutil.iter_modules(commands.__path__):
            if module.name.rstrip("_") == cmd_name:  # `import_` and `continue_` cannot have their own names
                command: click.Command = importlib.import_module(f"{commands.__name__}.{module.name}").command
                return command
        return None

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ChaptersError as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="chapters-proxy")
def main() -> None:
    """Let a coding agent run without end in a small context window."""
