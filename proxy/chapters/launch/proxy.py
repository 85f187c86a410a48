"""Having a proxy for a launch: the store's own if that is running, and otherwise a new one."""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import platformdirs
from filelock import FileLock

from chapters.codec import Json
from chapters.errors import ChaptersError
from chapters.launch import lease
from chapters.launch.server import find_server
from chapters.settings import Settings
from chapters.store.database import DATABASE, Store
from chapters.usage import live

_STARTUP_SECONDS = 120  # a tokenizer may have to be loaded
_POLL = 0.05  # seconds


@dataclass(frozen=True)
class Request:
    """What a launch wants of its proxy. `candidates` are where to look for a server, and are empty if one is named."""

    settings: Settings
    flags: Mapping[str, object]  # for `chapters serve`, which reads the same file and variables as this process did
    candidates: Sequence[str]
    model: str

    @property
    def address(self) -> str:
        return live.address_of(self.settings.host, self.settings.port)


@dataclass(frozen=True)
class Proxy:
    """A proxy that is listening. `log` is None unless this launch started it."""

    address: str
    upstream: str
    log: Path | None = None


@contextmanager
def provided(store: Store, request: Request) -> Iterator[Proxy]:
    """A proxy that lasts at least as long as this block. One that `chapters serve` started is never stopped."""
    with lease.held(store.root):
        with FileLock(store.root / f"{DATABASE}-launching", mode=0o600):  # of two launches at once, one starts it
            state = live.state(store, request.address) or live.state(store)
            proxy = _joined(state, request) if state else _started(store, request)
        yield proxy


def _joined(state: Json, request: Request) -> Proxy:
    proxy, wanted = Proxy(state["address"], state["upstream"]), request.settings.server_root
    if not request.candidates and wanted != proxy.upstream:
        raise ChaptersError(
            f"The proxy at {proxy.address} is in front of {proxy.upstream}, not {wanted}. "
            "Stop it, or give this launch another --store and --port."
        )
    return proxy


def _started(store: Store, request: Request) -> Proxy:
    settings = request.settings
    if live.is_healthy(request.address):
        raise ChaptersError(
            f"The proxy at {request.address} keeps another store than {store.root}. "
            "Give its --store to use it, or another --port to start a second one."
        )
    upstream = asyncio.run(find_server(request.candidates, request.model)) if request.candidates else settings.upstream
    log = platformdirs.user_log_path("chapters", appauthor=False) / f"launch-{settings.port}.log"
    # The project goes in each harness's URL, or a later launch would fall into this one's.
    process = _spawn({**request.flags, "upstream": upstream, "project": ""}, log)
    deadline = time.monotonic() + _STARTUP_SECONDS
    while not (state := live.state(store)):
        if process.poll() is not None or time.monotonic() > deadline:
            said = log.read_text("utf-8", "replace").strip().rpartition("\n")[2].rpartition("Error: ")[2]
            raise ChaptersError(f"The proxy did not start. {said}\nIts log is {log}")
        time.sleep(_POLL)
    return Proxy(state["address"], state["upstream"], log)


def _spawn(flags: Mapping[str, object], log: Path) -> subprocess.Popen[bytes]:
    """Start `chapters serve` away from the terminal, whose screen and Ctrl-C belong to the harness."""
    options = [f"--{name}={value}" for name, value in flags.items()]
    try:
        log.parent.mkdir(parents=True, exist_ok=True)
        with open(log, "wb", opener=partial(os.open, mode=0o600)) as output:
            return subprocess.Popen(
                # -P, or a file in the user's project could be imported in place of a module.
                [sys.executable, "-P", "-m", "chapters", "serve", "--while-launched", *options],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),  # the same, on Windows
            )
    except OSError as error:
        raise ChaptersError(f"Cannot start the proxy: {error}") from error
