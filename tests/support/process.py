"""A server run as a child process on loopback, with an empty home folder and its output kept."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

import pytest

# All that a child takes from our environment: what programs need in order to start.
INHERITED = ("PATH", "SYSTEMROOT", "TEMP", "TMP", "TMPDIR", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")


def required_program(name: str, variable: str) -> str:
    """The path of a program. Without it the test is skipped, except in CI, where it fails."""
    if found := shutil.which(os.environ.get(variable) or name):
        return str(Path(found).absolute())
    reason = f"needs {name}: put it on PATH, or its path in {variable}"
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition: Callable[[], object], what: str = "the condition", timeout: float = 10) -> None:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.01)


class ServerProcess:
    """Subclasses supply `command`. The port, the home folder and the log last across restarts."""

    STARTUP_SECONDS = 120

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="chapters-test-", ignore_cleanup_errors=True)
        self._log = Path(self._scratch.name) / "log"
        self._log.touch()
        self.home = Path(self._scratch.name) / "home"
        self.home.mkdir()
        self.env = {name: os.environ[name] for name in INHERITED if name in os.environ}
        self.env |= {"HOME": str(self.home), "USERPROFILE": str(self.home), "DO_NOT_TRACK": "1", **(env or {})}

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_: object) -> None:
        self.close()

    def command(self) -> Sequence[str]:
        raise NotImplementedError

    def ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self) -> Self:
        assert not self.running, "already running"
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(), cwd=self.home, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        wait_until(lambda: not self.running or self.ready(), f"{type(self).__name__} to start", self.STARTUP_SECONDS)
        if not self.running:
            raise RuntimeError(f"{type(self).__name__} exited with {self.process.returncode}:\n{self.log()[-4000:]}")
        return self

    def stop(self, timeout: float = 30) -> int:
        """Send SIGTERM and return the exit code."""
        assert self.process, "never started"
        self.process.terminate()
        try:
            return self.process.wait(timeout)
        finally:
            self.kill()

    def kill(self) -> None:
        """Send SIGKILL."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def restart(self) -> Self:
        self.stop()
        return self.start()

    def close(self) -> None:
        self.kill()
        self._scratch.cleanup()

    def log(self) -> str:
        """Everything written to stdout and stderr so far."""
        return self._log.read_text(encoding="utf-8", errors="replace")

    def wait_for_log(self, text: str, times: int = 1) -> str:
        """The log, once it holds `text`. A server may write its line about a request after the reply has ended."""
        wait_until(lambda: self.log().count(text) >= times, f"{text!r} in the log")
        return self.log()
