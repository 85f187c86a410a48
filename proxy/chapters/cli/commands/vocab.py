from dataclasses import replace

import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.errors import ChaptersError
from chapters.settings import Settings


@click.command("vocab")
@click.option("--accept", metavar="SPELLING", multiple=True, help="Accept the merge that is proposed for it.")
@click.option("--into", metavar="TOPIC", default="", help="With --accept, merge into this topic instead.")
@click.option("--accept-all", is_flag=True, help="Accept every merge that is proposed.")
@click.option("--undo", metavar="SPELLING", multiple=True, help="Make it a topic of its own again.")
@click.option("--limit", metavar="N", type=click.IntRange(min=1), default=30, show_default=True, help="Most topics.")
@as_json
@with_settings
def command(
    settings: Settings,
    accept: tuple[str, ...],
    into: str,
    accept_all: bool,
    undo: tuple[str, ...],
    limit: int,
    as_json: bool,
) -> None:
    """Show a project's topics and how many chapters each covers, and propose merges of spellings."""
    from chapters.features.sharing import vocabulary
    from chapters.store.database import Store

    if into and (accept_all or not accept):
        raise ChaptersError("--into goes with --accept SPELLING.")
    store = Store(Store(settings.store_path, readonly=True).root)  # a mistyped --store makes no store
    if undo:
        vocabulary.undo(store, settings.project, list(undo))
    if accept or accept_all:
        vocabulary.accept(store, settings.project, None if accept_all else list(accept), into)
    found = vocabulary.survey(store, settings.project)
    if as_json:
        output.print_json(replace(found, topics=found.topics[:limit]))
        return
    where = f"in {settings.project}" if settings.project else "outside any project"
    covering = f"{found.covered:,} of {output.counted(found.chapters, 'chapter')}"
    output.print_line(f"{output.counted(len(found.topics), 'topic')}, covering {covering} {where}.")
    if found.topics:
        rows = (
            [
                each.name,
                each.chapters,
                f"{each.chapters / found.chapters:.0%}",
                each.model_written,
                ", ".join(each.spellings),
            ]
            for each in found.topics[:limit]
        )
        output.print_table(["Topic", ">Chapters", ">Coverage", ">Model-written", "Also spelled"], rows)
    if found.proposals:
        output.print_line("\nProposed merges, for --accept SPELLING or --accept-all:")
        proposed = ([each.spelling, each.topic, each.origin or "this corpus"] for each in found.proposals)
        output.print_table(["Spelling", "Topic", "From"], proposed)
