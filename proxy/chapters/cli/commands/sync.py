import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings


@click.command("sync")
@click.option("--rebuild", is_flag=True, help="Fetch and index everything afresh.")
@as_json
@with_settings
def command(settings: Settings, rebuild: bool, as_json: bool) -> None:
    """Pull and push now, for one project or for all that are linked."""
    from chapters.features.sharing import link, state, tables
    from chapters.features.sharing.sync import sync
    from chapters.store.database import Store

    link.require(Store(settings.store_path, readonly=True), settings.project)  # a mistyped --store makes no store
    store = Store(settings.store_path)
    results, failures = [], []
    for each in link.listed(store, settings.project):
        try:
            done = sync(each, rebuild)
            results.append(done)
        except ChaptersError as error:
            failures += [now.summary if now.failure else str(error) for now in state.states(store, each.project)]
            continue
        if not as_json:
            counts = f"{done.pushed:,} pushed, {done.pulled:,} pulled, {done.withdrawn + done.removed:,} withdrawn"
            refused = len(tables.refusals(store, each.project))
            note = f" {output.counted(refused, 'file')} refused: see `chapters link`." if refused else ""
            output.print_line(f"{done.project}: {counts}.{note}")
    if as_json:
        output.print_json(results)
    if failures:
        raise ChaptersError(output.visible("\n".join(failures)))
