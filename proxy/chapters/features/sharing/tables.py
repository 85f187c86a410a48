"""The SQL of sharing's own tables: `remotes`, `published`, `pulled` and `merges`. The schema explains the columns."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from chapters.store.database import Store

ACCEPTED = ""  # the `origin` of the merges that were accepted on this machine


class RemoteRow(NamedTuple):
    project: str
    url: str
    tip: str | None
    synced: float | None
    failure: str | None


class PublishedFile(NamedTuple):
    """One of this machine's files. `present` is whether the repository was last seen to have it."""

    source: str
    path: str
    blob: str
    present: bool


def remotes(store: Store, project: str = "") -> list[RemoteRow]:
    """Return one project's link, or else all."""
    query = "SELECT project, url, tip, synced, failure FROM remotes WHERE ? IN ('', project) ORDER BY project"
    return [RemoteRow(*row) for row in store.all(query, [project])]


def change_marks(store: Store) -> dict[str, tuple[object, ...]]:
    """Return, for each linked project, values that change with its link, labels, rules and vocabulary."""
    query = """SELECT project, url, owners, (SELECT max(rowid) FROM enrichments), (SELECT total(approved) FROM rules),
        (SELECT group_concat(spelling || topic) FROM merges WHERE origin = '') FROM remotes"""
    return {project: tuple(mark) for project, *mark in store.all(query)}


def save_remote(store: Store, project: str, url: str, owners: Sequence[str]) -> None:
    """Link a project, as one that has not been synced yet."""
    query = "INSERT OR REPLACE INTO remotes VALUES (?, ?, ?, NULL, NULL, NULL)"
    _write(store, query, project, url, json.dumps(list(owners)))


def set_owners(store: Store, project: str, owners: Sequence[str]) -> None:
    _write(store, "UPDATE remotes SET owners = ? WHERE project = ?", json.dumps(list(owners)), project)


def record_success(store: Store, project: str, tip: str | None, time: float) -> None:
    _write(store, "UPDATE remotes SET tip = ?, synced = ?, failure = NULL WHERE project = ?", tip, time, project)


def record_failure(store: Store, project: str, failure: str) -> None:
    _write(store, "UPDATE remotes SET failure = ? WHERE project = ?", failure, project)


def remove_remote(store: Store, project: str) -> None:
    """Unlink a project, and drop the record of what was pulled and the merges that came with it."""
    with store.transaction() as connection:
        connection.execute("DELETE FROM remotes WHERE project = ?", [project])
        connection.execute("DELETE FROM pulled WHERE project = ?", [project])
        connection.execute("DELETE FROM merges WHERE project = ? AND origin != ?", [project, ACCEPTED])


def published(store: Store, project: str) -> list[PublishedFile]:
    rows = store.all("SELECT source, path, blob, present FROM published WHERE project = ?", [project])
    return [PublishedFile(source, path, blob, bool(present)) for source, path, blob, present in rows]


def save_published(store: Store, project: str, source: str, blobs: Mapping[str, str]) -> None:
    """Record a source's files, from path to git id, in place of those that never reached the repository."""
    with store.transaction() as connection:
        connection.execute("DELETE FROM published WHERE (project, source, present) = (?, ?, 0)", [project, source])
        rows = ([project, source, path, blob] for path, blob in blobs.items())
        connection.executemany("INSERT OR REPLACE INTO published VALUES (?, ?, ?, ?, 0)", rows)


def set_presence(store: Store, project: str, files: Iterable[PublishedFile]) -> None:
    rows = ([file.present, project, file.source, file.path] for file in files)
    with store.transaction() as connection:
        connection.executemany("UPDATE published SET present = ? WHERE (project, source, path) = (?, ?, ?)", rows)


def mark_all_absent(store: Store, project: str) -> None:
    _write(store, "UPDATE published SET present = 0 WHERE project = ?", project)


def pulled(store: Store, project: str) -> dict[str, str]:
    """Return the git id of each file that has been read, by its path."""
    return dict(map(tuple, store.all("SELECT path, blob FROM pulled WHERE project = ?", [project])))


def refusals(store: Store, project: str) -> dict[str, str]:
    """Return why each refused file was refused, by its path."""
    query = "SELECT path, refusal FROM pulled WHERE project = ? AND refusal IS NOT NULL"
    return dict(map(tuple, store.all(query, [project])))


def count_pulled_chapters(store: Store, project: str) -> int:
    query = "SELECT count(*) FROM pulled WHERE project = ? AND path GLOB '*/chapters/*' AND refusal IS NULL"
    return int(store.one(query, [project])[0])


def add_pulled(store: Store, project: str, path: str, blob: str, refusal: str | None) -> None:
    _write(store, "INSERT INTO pulled VALUES (?, ?, ?, ?)", project, path, blob, refusal)


def remove_pulled(store: Store, project: str, path: str) -> None:
    _write(store, "DELETE FROM pulled WHERE (project, path) = (?, ?)", project, path)


def mark_all_unread(store: Store, project: str) -> None:
    """Make the next sync read every file again."""
    with store.transaction() as connection:
        connection.execute("UPDATE pulled SET blob = '' WHERE project = ?", [project])
        connection.execute("UPDATE remotes SET tip = NULL WHERE project = ?", [project])


def proposed_merges(store: Store, project: str) -> list[tuple[str, str, str]]:
    """Return the spelling, topic and origin of each merge that another machine has accepted."""
    query = "SELECT spelling, topic, origin FROM merges WHERE project = ? AND origin != ?"
    return list(map(tuple, store.all(query, [project, ACCEPTED])))


def replace_merges(store: Store, project: str, origin: str, merges: Mapping[str, str]) -> None:
    with store.transaction() as connection:
        connection.execute("DELETE FROM merges WHERE (project, origin) = (?, ?)", [project, origin])
        rows = ([project, origin, spelling, topic] for spelling, topic in merges.items())
        connection.executemany("INSERT INTO merges VALUES (?, ?, ?, ?)", rows)


def _write(store: Store, sql: str, *values: object) -> None:
    with store.transaction() as connection:
        connection.execute(sql, values)
