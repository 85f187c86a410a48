import json
import time
from contextlib import suppress

import click
from rich.console import Console
from rich.live import Live
from rich.text import Text

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.settings import Settings
from chapters.store.database import Store
from chapters.usage import live
from chapters.usage.report import RequestStats
from chapters.usage.summary import Selection, recent

_PAUSE = 0.5  # seconds
_EARLIER, _ALL = 10, -1  # requests to show at the start, and after it


@click.command("watch")
@as_json
@with_settings
def command(settings: Settings, as_json: bool) -> None:
    """Follow requests as they happen, until Ctrl-C. With --json, each is one line."""
    store, console = Store(settings.store_path, readonly=True), Console()
    interactive = console.is_terminal and not as_json
    seen, limit = 0, _EARLIER
    with suppress(KeyboardInterrupt), Live(console=console, transient=True, auto_refresh=False) as footer:
        while True:
            for report in recent(store, Selection(settings.project), limit, seen):
                seen = report.id or seen
                if interactive:
                    console.print(Text(_line(report), "yellow" if report.misses else ""), soft_wrap=True)
                else:
                    console.file.write(f"{json.dumps(report.as_json()) if as_json else _line(report)}\n")
                    console.file.flush()
            if interactive:
                footer.update(Text(_under_way(store), "cyan"), refresh=True)
            limit = _ALL
            time.sleep(_PAUSE)


def _line(report: RequestStats) -> str:
    evidence = (miss.evidence for miss in report.misses if miss.evidence)
    return output.visible("\n".join([f"{time.strftime('%X', time.localtime(report.time))} {report.line()}", *evidence]))


def _under_way(store: Store) -> str:
    state = live.state(store)
    if state is None:
        return "The proxy is not running."
    return "\n".join(map(live.activity, state["live"])) or "Waiting for requests."
