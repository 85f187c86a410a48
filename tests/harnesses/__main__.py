"""Install real harnesses and run each against a scripted model: first directly, then with `chapters launch`.

The direct run is the control. It shows that the harness and the scenario work, and measures the harness's own prompt,
from which the window of the second run is chosen so that every harness is left about the same small room.
"""

import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import click

from tests.harnesses.catalog import CATALOG, Harness
from tests.harnesses.install import CACHE, InstallError, install
from tests.harnesses.run import FROM_CHECKOUT, Result, run

ROOM = 8000


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(CATALOG)))
@click.option("--direct", is_flag=True, help="Make only the run without the proxy.")
@click.option(
    "--cache",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=CACHE,
    help="Where harnesses are installed.",
)
@click.option("--keep", is_flag=True, help="Keep the logs and requests even if every run passes.")
@click.option("--chapters", "program", metavar="PROGRAM", help="An installed `chapters`, in place of this checkout.")
def main(names: tuple[str, ...], direct: bool, cache: Path, keep: bool, program: str | None) -> None:
    chapters = [program] if program else FROM_CHECKOUT
    output = Path(tempfile.mkdtemp(prefix="chapters-harnesses-"))
    chosen = dict.fromkeys(names or CATALOG)
    failed = [name for name in chosen if not _check(CATALOG[name], cache, output, direct, chapters)]
    if failed or keep:
        click.echo(f"Logs and requests are in {output}")
    else:
        shutil.rmtree(output, ignore_errors=True)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


def _check(harness: Harness, cache: Path, output: Path, direct: bool, chapters: Sequence[str]) -> bool:
    try:
        path = install(harness, cache)
    except InstallError as error:
        click.echo(f"FAIL {harness.name} {harness.version} did not install. {error}")
        return False
    control = _run_and_report(harness, path, output, None, chapters)
    if control.problems or direct:
        return not control.problems
    # The extra eighth is for the reply reserve, which grows with the window.
    window = (control.first_prompt + ROOM) * 9 // 8
    return not _run_and_report(harness, path, output, window, chapters).problems


def _run_and_report(
    harness: Harness, path: list[Path], output: Path, window: int | None, chapters: Sequence[str]
) -> Result:
    started = time.monotonic()
    result = run(harness, path, output / harness.name / ("proxied" if window else "direct"), window, chapters)
    route = f"launched, window {window:,}" if window else "direct"
    figures = f"{result.requests} requests, prompts of {result.first_prompt:,} to {result.largest_prompt:,} tokens"
    if window:
        figures += f", {result.continuations} continuations, {result.recalls} recalls"
    click.echo(
        f"{'FAIL' if result.problems else 'ok  '} {harness.name} {harness.version} {route}: "
        f"{figures}, {time.monotonic() - started:.0f} s"
    )
    for problem in result.problems:
        click.echo(f"       {problem}")
    return result


if __name__ == "__main__":
    main()
