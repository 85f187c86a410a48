"""Migrations: the steps from the schema of format 1 to today's. A new store takes them all too.

To add one, put a file `FORMAT-NN-what-it-does.sql` in this folder. The files run in the order of their numbers, each
once, and the table `migrations` lists those that have run. A file that has been released never changes.
"""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files


@dataclass(frozen=True, order=True)
class Migration:
    format: int
    name: str
    script: str


def _load() -> list[Migration]:
    scripts = (file for file in files(__name__).iterdir() if file.name.endswith(".sql"))
    return sorted(
        Migration(int(file.name.partition("-")[0]), file.name.removesuffix(".sql"), file.read_text("utf-8"))
        for file in scripts
    )


MIGRATIONS = _load()
FORMAT = MIGRATIONS[-1].format


def pending(connection: sqlite3.Connection) -> list[Migration]:
    """Return the migrations that the database has not had."""
    applied = _applied(connection)
    return [migration for migration in MIGRATIONS if migration.name not in applied]


def unknown(connection: sqlite3.Connection) -> list[str]:
    """Return the names of the migrations that the database has had from a later release."""
    return sorted(_applied(connection) - {migration.name for migration in MIGRATIONS})


def apply(connection: sqlite3.Connection) -> None:
    """Run what is pending inside the caller's write transaction, so that a killed process leaves all or none of it."""
    for migration in pending(connection):
        connection.execute("CREATE TABLE IF NOT EXISTS migrations (name TEXT PRIMARY KEY) WITHOUT ROWID")
        for statement in _statements(migration.script):
            connection.execute(statement)
        connection.execute("INSERT INTO migrations VALUES (?)", [migration.name])
        connection.execute(f"PRAGMA user_version = {FORMAT}")


def _applied(connection: sqlite3.Connection) -> set[str]:
    if connection.execute("PRAGMA user_version").fetchone()[0] == 1:
        return set()
    return {row[0] for row in connection.execute("SELECT name FROM migrations")}


def _statements(script: str) -> Iterator[str]:
    """Split a script, since `executescript` would commit the transaction."""
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if sqlite3.complete_statement(statement):
            yield statement
            statement = ""
    yield statement
