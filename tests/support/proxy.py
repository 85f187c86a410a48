"""The proxy as its user runs it: a process started from the command line."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from chapters.store import token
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

    @property
    def as_owner(self) -> dict[str, str]:
        """The headers that open the routes under /chapters/."""
        return {"authorization": f"Bearer {self._token().secret}"}

    def link(self, place: str = "") -> str:
        """A link that signs a browser in, and leads to a place such as `tab=view`."""
        return f"{self._token().link(self.url)}&{place}"

    def _token(self) -> token.Token:
        return token.Token((self.store / token.FILE).read_text().strip())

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
