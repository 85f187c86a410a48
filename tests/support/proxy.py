"""The proxy as its user runs it: a process started from the command line."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tests.support.process import ServerProcess

CHECKOUT = Path(__file__).resolve().parents[2]
SOURCE = CHECKOUT / "proxy"
CHAPTERS = (sys.executable, "-m", "chapters")


class Proxy(ServerProcess):
    """`chapters serve`. Change `flags` or `env` before a restart to change its settings."""

    def __init__(self, upstream: str, store: Path, *flags: object, env: Mapping[str, str] | None = None) -> None:
        super().__init__({"PYTHONPATH": str(SOURCE), "PYTHONUNBUFFERED": "1", "PYTHONUTF8": "1", **(env or {})})
        self.upstream = upstream
        self.store = Path(store).absolute()
        self.flags = list(flags)

    def command(self) -> list[str]:
        words = ["serve", "--upstream", self.upstream, "--port", self.port, "--store", self.store, *self.flags]
        return [*CHAPTERS, *map(str, words)]

    def cli(self, *words: object) -> subprocess.CompletedProcess[str]:
        """Run another command on the same store, whether or not the server is running."""
        return subprocess.run(
            [*CHAPTERS, *map(str, words), "--store", str(self.store)],
            cwd=self.home,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=60,
            check=False,
        )
