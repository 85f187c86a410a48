"""Runs commands in this process, which is quicker than starting one for each."""

import json
from pathlib import Path
from typing import Any

from click.testing import CliRunner, Result

from chapters.cli import main


def run(store: Path, *words: object, status: int = 0, typed: str | None = None) -> Result:
    outcome = CliRunner().invoke(main, [*map(str, words), "--store", str(store)], typed, catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome


def report(store: Path, *words: object, status: int = 0) -> Any:
    return json.loads(run(store, *words, "--json", status=status).stdout)


def ids(store: Path) -> list[str]:
    return [each["id"] for each in report(store, "list")]
