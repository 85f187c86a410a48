import os
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

import click

from chapters import settings
from chapters.cli import output
from chapters.cli.options import as_json, upstream_option

if TYPE_CHECKING:
    from chapters.testing.bench import Score

_COSTS = ">requests", ">task s", ">wait s", ">worst s", ">cached", ">continued"
_COLUMNS = *_COSTS, ">edits", ">paths", ">whole", "transcript"
_RATE, _DEPTH, _SIZE = click.FloatRange(0.01, 1e9), click.IntRange(1), click.IntRange(0, 1_000_000)


@click.command("bench")
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, allow_dash=True, path_type=Path))
@click.option("--preset", "presets", metavar="NAME", multiple=True, help="Repeat it to compare presets.")
@click.option("--config", "configs", metavar="FILE", multiple=True, help="Repeat it to compare files of settings.")
@click.option("--window", metavar="N", help="The simulated window, or a cap on a real one.  [default: 32768]")
@click.option("--header-tokens", type=_SIZE, metavar="N", help="Room for a system prompt or tools that a file lacks.")
@click.option("--prefill-rate", type=_RATE, metavar="N", help="Tokens read a second.  [default: as measured, or 100]")
@click.option("--decode-rate", type=_RATE, metavar="N", help="Tokens written a second.  [default: as measured, or 10]")
@click.option("--prefill-halved-at", type=_DEPTH, metavar="N", help="The depth at which reading is half as fast.")
@click.option("--decode-halved-at", type=_DEPTH, metavar="N", help="The depth at which writing is half as fast.")
@click.option("--store", metavar="DIR", help="The store that has your model's measured speeds. It is only read.")
@upstream_option("Measure on this real server, in place of the simulated one.")
@click.option("--model", default="", metavar="NAME", help="Whose speeds to use, and what to ask a real server for.")
@click.option("--api-key", default="", metavar="KEY", help="The real server's key.")
@as_json
def command(
    files: tuple[Path, ...],
    presets: tuple[str, ...],
    configs: tuple[str, ...],
    window: str | None,
    header_tokens: int | None,
    prefill_rate: float | None,
    decode_rate: float | None,
    prefill_halved_at: int | None,
    decode_halved_at: int | None,
    store: str | None,
    upstream: str | None,
    model: str,
    api_key: str,
    as_json: bool,
) -> None:
    """Play your own sessions, transcripts or tapes through the proxy, to see what it would do."""
    import asyncio

    from rich.console import Console
    from rich.progress import Progress

    from chapters.features.transcripts import reader
    from chapters.testing import bench, casting, machines

    choices, flags = {}, {"window": window, "upstream": upstream, "store": store}
    for config, preset in product(configs or [None], presets or [None]):
        chosen = settings.load({"config": config, "preset": preset} | flags, os.environ)
        choices[" ".join(filter(None, [config, preset])) or chosen.preset] = chosen
    tell = partial(output.print_line, err=True)
    transcripts = casting.playable(reader.read_all(files, tell), header_tokens, tell)
    reading, writing = machines.Given(prefill_rate, prefill_halved_at), machines.Given(decode_rate, decode_halved_at)
    machine = machines.choose(next(iter(choices.values())), model, reading, writing, bool(upstream))
    setup = bench.Bench(bool(upstream), machine.speeds, model or "local", api_key)
    console, scores = Console(stderr=True), []
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Playing", total=len(choices) * sum(len(each.replies) for each in transcripts))
        for label, chosen in choices.items():
            own = [asyncio.run(bench.play(setup, t, label, chosen, lambda: bar.advance(task))) for t in transcripts]
            scores += [*own, bench.total(own)] if len(own) > 1 else own
    if as_json:
        output.print_json({"times": "measured" if upstream else "modelled", **machine.as_json(), "scores": scores})
        return
    for label in choices:
        output.print_table(_COLUMNS, (_row(score) for score in scores if score.settings == label), label)
        output.print_line()
    output.print_line("Edits and paths: the share still in view when needed. Whole: messages shown uncut.")
    windows = " or ".join(sorted({output.cell(score.window) for score in scores}))
    how = f"The wait is measured on {upstream}" if upstream else "Times are modelled on a simulated server"
    output.print_line(f"{how}. {machine} Window: {windows} tokens.")


def _row(score: "Score") -> Sequence[object]:
    cached = score.cached_tokens
    rate = f"{cached / score.prompt_tokens:.1%}" if cached is not None and score.prompt_tokens else None
    task = None if score.task_seconds is None else f"{score.task_seconds:,.1f}"
    return (
        *(score.requests, task, f"{score.wait_seconds:,.1f}", f"{score.worst_seconds:,.1f}", rate),
        *(score.continuations, score.edits_seen, score.paths_seen, score.arrived_whole, score.transcript),
    )
