import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import click

from chapters import settings
from chapters.cli import output
from chapters.cli.options import as_json

if TYPE_CHECKING:
    from chapters.testing.bench import Score

_COLUMNS = ">requests", ">wait s", ">worst s", ">cached", ">continued", ">edits", ">paths", ">whole", "transcript"


@click.command("bench")
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path))
@click.option("--preset", "presets", metavar="NAME", multiple=True, help="Repeat it to compare presets.")
@click.option("--config", "configs", metavar="FILE", multiple=True, help="Repeat it to compare files of settings.")
@click.option("--window", metavar="N", help="The simulated window, or a cap on a real one.  [default: 32768]")
@click.option(
    "--prefill-rate",
    type=click.FloatRange(0.01),
    default=100,
    metavar="N",
    help="Tokens a second that the simulated server reads.  [default: 100]",
)
@click.option("--upstream", metavar="URL", help="Measure on this real server, in place of the simulated one.")
@click.option("--model", default="local", metavar="NAME", help="The model to ask a real server for.")
@click.option("--api-key", default="", metavar="KEY", help="The real server's key.")
@as_json
def command(
    files: tuple[Path, ...],
    presets: tuple[str, ...],
    configs: tuple[str, ...],
    window: str | None,
    prefill_rate: float,
    upstream: str | None,
    model: str,
    api_key: str,
    as_json: bool,
) -> None:
    """Play your own transcripts or tapes through the proxy, to choose settings."""
    import asyncio

    from rich.console import Console
    from rich.progress import Progress

    from chapters.testing import bench, transcript

    choices = {}
    for config, preset in product(configs or [None], presets or [None]):
        chosen = settings.load({"config": config, "preset": preset, "window": window, "upstream": upstream}, os.environ)
        choices[" ".join(filter(None, [config, preset])) or chosen.preset] = chosen
    transcripts = [each for path in files for each in transcript.load(path)]
    setup, console, scores = bench.Bench(bool(upstream), prefill_rate, model, api_key), Console(stderr=True), []
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Playing", total=len(choices) * sum(len(each.replies) for each in transcripts))
        for label, chosen in choices.items():
            own = [asyncio.run(bench.play(setup, t, label, chosen, lambda: bar.advance(task))) for t in transcripts]
            scores += [*own, bench.total(own)] if len(own) > 1 else own
    if as_json:
        times = {"times": "measured"} if upstream else {"times": "modelled", "prefill_rate": prefill_rate}
        output.print_json(times | {"scores": scores})
        return
    for label in choices:
        output.print_table(_COLUMNS, (_row(score) for score in scores if score.settings == label), label)
        output.print_line()
    output.print_line("Edits and paths: the share still in view when needed. Whole: messages shown uncut.")
    windows = " or ".join(sorted({output.cell(score.window) for score in scores}))
    how = f"measured on {upstream}" if upstream else f"modelled, at {prefill_rate:,g} tokens/s on a simulated server"
    output.print_line(f"Times are {how}. They leave out writing the replies. Window: {windows} tokens.")


def _row(score: "Score") -> Sequence[object]:
    cached = score.cached_tokens
    rate = f"{cached / score.prompt_tokens:.1%}" if cached is not None and score.prompt_tokens else None
    return (
        *(score.requests, f"{score.wait_seconds:,.1f}", f"{score.worst_seconds:,.1f}", rate),
        *(score.continuations, score.edits_seen, score.paths_seen, score.arrived_whole, score.transcript),
    )
