import sys
from contextlib import suppress

import click

from chapters.cli import output


@click.command("demo")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="For the dashboard.  [default: any free one]")
@click.option("--wait/--no-wait", default=None, help="Keep the dashboard up until Ctrl-C.  [default: in a terminal]")
def command(port: int, wait: bool | None) -> None:
    """Watch the proxy work on a recorded conversation. Needs no model."""
    import asyncio
    import signal

    from chapters.testing.demo import demo

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too removes the scratch store
    with suppress(KeyboardInterrupt):
        asyncio.run(demo(port, sys.stdout.isatty() if wait is None else wait, output.print_line))
