import time
from dataclasses import asdict, replace
from typing import TYPE_CHECKING

import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.settings import Settings

if TYPE_CHECKING:
    from chapters.features.searching import Match
    from chapters.search.results import Result


@click.command("search")
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@click.option("--in", "within", metavar="ID", help="Search one conversation, with what it inherits, as recall does.")
@click.option("--limit", metavar="N", type=click.IntRange(1, 10_000), default=20, show_default=True, help="Most lines.")
@as_json
@with_settings
def command(settings: Settings, words: tuple[str, ...], within: str | None, limit: int, as_json: bool) -> None:
    """Find lines in every conversation, in labels, rules and pulled chapters, the best first.

    QUERY is words, an identifier, a git hash, /regex/ or /regex/i, or an address such as m41, ID/m41 or ID.
    Put `--` before one that begins with a dash.
    """
    from chapters.features import searching
    from chapters.search import results
    from chapters.store import catalog
    from chapters.store.database import Store

    store = Store(settings.store_path, readonly=True)
    conversation = "" if within is None else catalog.find(store, within, settings.project).id
    answer = searching.search(store, " ".join(words), limit, settings.project, conversation)
    matches = {match.hit: match for match in answer.matches}
    hits = list(matches)
    found = results.grouped(hits) if settings.project and not within else [results.Result([hit]) for hit in hits]
    if as_json:
        output.print_json([_as_json(finding, matches[finding.hits[0]]) for finding in found])
    else:
        _print([(finding, matches[finding.hits[0]].title) for finding in found])
    more = f" These are the first {limit:,} lines; a higher --limit shows more." if answer.has_more else ""
    output.print_line(answer.tally + more, err=True)


def _print(findings: list[tuple["Result", str]]) -> None:
    """Titles and dates go to standard error, so that a pipe gets only the hits."""
    from chapters.search.ranking import hit_line

    last_heading = ""
    for finding, title in findings:
        heading = f"# {title or 'Untitled'} · {time.strftime('%Y-%m-%d %H:%M', time.localtime(finding.time))}"
        if finding.hits[0].source.name and heading != last_heading:
            output.print_line(heading, err=True)
        last_heading = heading
        lines = [hit_line(replace(hit, text=hit.text.removesuffix("\r"))) for hit in finding.hits]
        if len(lines) > 1:
            lines = [f"{finding.ref}, {output.ago(finding.time)}", *(f"  {line}" for line in lines)]
        output.print_line("\n".join(lines))


def _as_json(finding: "Result", match: "Match") -> dict[str, object]:
    """Its best line, with the others that were joined to it."""
    best, *others = (
        asdict(hit) | {"source": str(hit.source), "conversation": hit.source.name, "number": hit.source.first}
        for hit in finding.hits
    )
    facts = {"ref": finding.ref, "title": match.title, "time": finding.time, "copies": match.copies}
    return best | facts | {"joined": others}
