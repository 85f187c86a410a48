"""Reading what a proxy left in its store, as a user with `sqlite3` and a text editor would."""

from __future__ import annotations

import contextlib
import hashlib
import json
import re
import sqlite3
from dataclasses import dataclass
from pathlib import Path

import yaml
import zstandard

from tests.support.template import Json


@dataclass(frozen=True)
class ChapterFile:
    path: Path
    front: Json
    body: str

    @property
    def numbers(self) -> range:
        first, last = map(int, re.findall(r"\d+", self.front["range"]))
        return range(first, last + 1)


def rows(store: Path, sql: str) -> list[Json]:
    with contextlib.closing(sqlite3.connect(store / "store.db")) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql)]


def requests(store: Path) -> list[Json]:
    """The cache-read log, oldest first, with each row's events among its columns."""
    return [row | json.loads(row["events"]) for row in rows(store, "SELECT * FROM requests ORDER BY id")]


def artifact_files(store: Path) -> list[Path]:
    return sorted(store.glob("artifacts/*/[0-9a-f]*"))


def stored_images(store: Path) -> list[bytes]:
    query = "SELECT data FROM blobs WHERE sha IN (SELECT sha FROM artifacts WHERE mime GLOB 'image/*')"
    return [zstandard.decompress(row["data"]) for row in rows(store, query)]


def chapter_files(store: Path) -> list[ChapterFile]:
    found = []
    for path in store.glob("chapters/*/*.md"):
        _, front, body = path.read_bytes().decode(errors="surrogatepass").split("---\n", 2)
        found.append(ChapterFile(path, yaml.safe_load(front), body))
    return sorted(found, key=lambda chapter: chapter.numbers.start)


def sha256(content: str | bytes) -> str:
    return hashlib.sha256(content.encode(errors="surrogatepass") if isinstance(content, str) else content).hexdigest()


def assert_citations_hold(store: Path) -> None:
    """Every file that the database or a chapter cites is there, with the hash that it is cited by."""
    for row in rows(store, "SELECT path, sha FROM chapters"):
        assert sha256((store / row["path"]).read_bytes()) == row["sha"]
    present = {path.name for path in artifact_files(store) if sha256(path.read_bytes()) == path.name}
    assert {row["sha"] for row in rows(store, "SELECT sha FROM artifacts WHERE has_file")} <= present
    assert not rows(store, "SELECT sha FROM artifacts WHERE sha NOT IN (SELECT sha FROM blobs)")
    for chapter in chapter_files(store):
        assert set(re.findall(r"artifacts/\w\w/(\w{64})", chapter.body)) <= present
    assert not rows(store, "SELECT id FROM views WHERE chapter NOT IN (SELECT id FROM chapters) AND chapter NOT NULL")
