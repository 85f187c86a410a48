import click

from chapters.cli import output
from chapters.cli.options import as_json, with_settings
from chapters.codec import Json
from chapters.features.sharing.state import states
from chapters.settings import Settings
from chapters.store import catalog
from chapters.store.database import Store
from chapters.usage import live
from chapters.usage.summary import Selection, recent

_NOT_RUNNING = 3  # as `systemctl status` has it; 1 is an error


@click.command("status")
@as_json
@with_settings
def command(settings: Settings, as_json: bool) -> None:
    """Say whether the proxy is running, what it is doing, and what the store holds.

    The exit status is 3 if it is not running.
    """
    store = Store(settings.store_path, readonly=True)
    state, conversations = live.state(store), catalog.conversations(store, settings.project)
    last = next(iter(recent(store, Selection(settings.project), 1)), None)
    counts = {
        "conversations": len(conversations),
        "messages": sum(each.length - each.fork for each in conversations),
        "chapters": sum(each.chapters for each in conversations),
    }
    sharing = states(store, settings.project)
    if as_json:
        held = {"store": str(store.root), **counts, "last_request": last and last.as_json(), "sharing": sharing}
        output.print_json({"running": state is not None, "proxy": state, **held})
    else:
        lines = [*_about_proxy(state), ("store", str(store.root))]
        lines.append(("holds", ", ".join(f"{name} {count:,}" for name, count in counts.items())))
        lines += [("last", f"{output.ago(last.time)}: {last.line()}")] if last else []
        lines += [("sharing", each.summary) for each in sharing]
        for name, text in lines:
            output.print_line(f"{name:<10} {text}")
    if state is None:
        raise click.exceptions.Exit(_NOT_RUNNING)


def _about_proxy(state: Json | None) -> list[tuple[str, str]]:
    if state is None:
        return [("proxy", "not running; `chapters serve` starts it")]
    address = state["address"]
    totals, mode = state["totals"], "" if state["mode"] == "proxy" else f" in {state['mode']} mode"
    served = "requests", "prompt_tokens", "cached_tokens", "warmed_tokens"
    return [
        ("proxy", f"running at {address}/v1{mode}, started {output.ago(state['started'])}"),
        ("dashboard", f"{address}/chapters/; `chapters dashboard` signs you in"),
        ("server", state["upstream"]),
        *(("model", f"{m['name']} on {m['server']}, window {output.cell(m['window'])}") for m in state["models"]),
        ("served", ", ".join(f"{name.replace('_', ' ')} {totals[name]:,}" for name in served)),
        *(("now", live.activity(request)) for request in state["live"]),
    ]
