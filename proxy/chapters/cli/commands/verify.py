from dataclasses import asdict

import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.settings import Settings


@click.command("verify")
@click.option("--repair", is_flag=True, help="Write damaged or missing files again, from the database's copies.")
@as_json
@with_settings
def command(settings: Settings, repair: bool, as_json: bool) -> None:
    """Check the whole store's hashes, coverage and citations. Exits with 1 if it is damaged."""
    from chapters.search import index
    from chapters.store import verification
    from chapters.store.database import Store

    store = Store(settings.store_path, readonly=True)
    report = verification.verify(store, index.is_intact)
    repaired = [problem for problem in report.problems if problem.repairable] if repair else []
    if repaired:
        writable = Store(settings.store_path)
        for problem in repaired:
            verification.repair(writable, problem, index.rebuild)
        report = verification.verify(store, index.is_intact)

    if as_json:
        output.print_json({"ok": not report.problems, **asdict(report), "repaired": [each.where for each in repaired]})
    else:
        for problem in repaired:
            output.print_line(f"Repaired {problem.where}")
        for problem in report.problems:
            output.print_line(f"{problem.where}: {problem.what}")
        checked = ", ".join(output.counted(count, name[:-1]) for name, count in report.checked.items())
        found = output.counted(len(report.problems), "problem") if report.problems else "No damage"
        output.print_line(f"{found} in {checked or 'the store'}.")
        repairable = sum(problem.repairable for problem in report.problems)
        if repairable:
            output.print_line(f"`chapters verify --repair` can put {repairable:,} right.")
    if report.problems:
        raise SystemExit(1)
