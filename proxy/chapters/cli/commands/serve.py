import logging

import click

from chapters.cli.options import upstream_option, with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings


@click.command("serve")
@upstream_option()
@click.option("--host", metavar="H", help="Where to listen. Off loopback, set CHAPTERS_KEY.  [default: 127.0.0.1]")
@click.option("--port", metavar="N", help="[default: 8484]")
@click.option("--window", metavar="N", help="The context window in tokens, if the server does not say; else a cap.")
@click.option("--tokenizer", metavar="NAME", help="A Hugging Face name or folder, or a tiktoken encoding.")
@click.option("--preset", metavar="NAME", help="cache-first, or gradual for fast hardware.  [default: cache-first]")
@click.option("--record", metavar="TAPE", help="Record a new tape. One that is there is kept as TAPE.~1~.")
@click.option("--replay", metavar="TAPE", help="Answer from a tape, with no server.")
@click.option("--replay-pace", metavar="PACE", help="instant or recorded.  [default: instant]")
@click.option("--on-miss", metavar="ACTION", help="fail, or record to extend the tape.  [default: fail]")
@click.option(
    "--mask",
    "tape_masks",
    metavar="MASK",
    multiple=True,
    callback=lambda _context, _option, masks: masks or None,
    help="Text that may differ in a replay: ready, a ready mask's name or a regular expression.",
)
@click.option("--shadow", is_flag=True, default=None, help="Forward requests unchanged, and only report.")
@click.option("--while-launched", is_flag=True, hidden=True, help="Stop once no `chapters launch` is running.")
@with_settings
def command(settings: Settings, while_launched: bool) -> None:
    """Run the proxy."""
    from chapters.http.run import serve  # not at the top, so that --help need not load the server
    from chapters.launch import lease

    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
    logging.getLogger("chapters").setLevel(logging.INFO)
    if while_launched:
        lease.stop_when_free(settings.store_path)
    try:
        serve(settings)
    except ChaptersError as error:  # logged, so that a service which cannot start leaves dated lines too
        logging.getLogger("chapters").error("Error: %s", error)
        raise click.exceptions.Exit(1) from error
