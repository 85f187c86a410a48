"""What `forget` and `prune` have in common: saying what will go, asking, and reporting."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from chapters.cli import output

if TYPE_CHECKING:
    from chapters.store.catalog import Conversation
    from chapters.store.database import Store
    from chapters.store.removal import Removal


def remove(
    store: "Store",
    chosen: Sequence["Conversation"],
    dry_run: bool,
    yes: bool,
    as_json: bool,
    even_if_none: bool = False,
    idle_since: float | None = None,
) -> None:
    """Confirm a removal and carry it out. `store` is read-only, and is opened for writing only after that."""
    from chapters.features.forgetting import forget
    from chapters.store import removal
    from chapters.store.database import Store

    names = [each.id for each in chosen]
    if chosen and not as_json:
        rows = ([each.id, each.length, output.ago(each.updated), each.title] for each in chosen)
        output.print_table(["Conversation", ">Messages", "Active", "Title"], rows)
    outcome = removal.plan(store, names)
    if chosen and not (dry_run or yes) and output.can_ask():
        click.confirm(f"Remove {_amount(outcome)} for good?", abort=True, err=True)
    if not dry_run and (chosen or even_if_none):
        outcome = forget(Store(store.root), chosen, idle_since)
    if as_json:
        output.print_json({"dry_run": dry_run, **asdict(outcome)})
        return
    output.print_line(f"{'Would remove' if dry_run else 'Removed'} {_amount(outcome)}.")
    for heir, count in outcome.inherited.items():
        output.print_line(f"Kept for the branch {heir}, which shares them: {output.counted(count, 'message')}.")


def _amount(outcome: "Removal") -> str:
    return (
        f"{output.counted(len(outcome.conversations), 'conversation')}, {output.counted(outcome.messages, 'message')}"
    )
