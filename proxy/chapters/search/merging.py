"""Erasing the words of deleted rows from an FTS5 table, which has only marked them."""

from collections.abc import Iterator
from itertools import chain, repeat

from chapters.store.database import Store

_PAGES = 100


def steps(store: Store, table: str) -> Iterator[None]:
    """Merge the table's segments into one, in a small transaction for each item taken."""
    command = f"INSERT INTO {table} ({table}, rank) VALUES (?, ?)"
    with store.transaction() as connection:
        connection.execute(command, ["usermerge", 2])  # or a few rows indexed meanwhile would end the merge early
    for pages in chain([-_PAGES], repeat(_PAGES)):
        with store.transaction() as connection:
            before = connection.total_changes
            connection.execute(command, ["merge", pages])
            if connection.total_changes - before < 2:
                return
        yield
