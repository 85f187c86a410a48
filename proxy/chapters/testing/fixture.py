"""What the `tape` fixture does: one test's tape, served on a port of its own."""

import asyncio
import os
import re
import socket
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pytest
from anyio.from_thread import BlockingPortal

from chapters import codec
from chapters.errors import ChaptersError
from chapters.http.run import running, serving
from chapters.http.taping import player_app
from chapters.settings import Settings, load
from chapters.tapes import file
from chapters.tapes.deck import Deck

_LONGEST_NAME = 100
# Whatever would reach beyond the test: its proxy listens for it alone, and does nothing in the background.
_APART = {"host": "127.0.0.1", "port": 0, "key": "", "project": "", "record": "", "replay": ""}
_QUIET = {"enrich": "off", "warm": False}


class Tape:
    """One test's tape. `url` is the root of the server that plays or records it, and `base_url` ends in `/v1`."""

    def __init__(self, deck: Deck, url: str, notices: list[str]) -> None:
        self.path = deck.path
        self.mode = deck.mode
        self.url = url
        self.base_url = f"{url}/v1"
        self._deck = deck
        self._notices = notices

    def passed(self) -> None:
        """Note that the test ran to its end. If it asked nothing while recording, it must not keep its old replies."""
        if file.has_content(self.path):
            self._deck.begin()

    def report(self) -> None:
        """Warn of the replies that were redacted and fail for the misses, since the last report."""
        __tracebackhide__ = True
        while self._notices:
            warnings.warn(self._notices.pop(0), stacklevel=1)
        misses = list(dict.fromkeys(map(str, self._deck.misses)))
        self._deck.misses.clear()
        if misses:
            advice = (
                f"The tape is {self.path}\nIf the change is meant, run pytest with --tape-mode record, or extend. "
                "Masks go in tape_masks in pytest's settings, or in @pytest.mark.tape(masks=[...])."
            )
            raise pytest.fail.Exception("\n\n".join([*misses, advice]), pytrace=False) from None


@contextmanager
def tape_for(item: pytest.Item, loop: BlockingPortal) -> Iterator[Tape]:
    notices: list[str] = []
    try:
        settings = load({}, os.environ)
        deck = _deck(item, settings, notices)
        settings = msgspec.structs.replace(settings, **_APART, **_QUIET)
        with (_recording if deck.records else _replaying)(deck, settings, loop) as url:
            yield Tape(deck, url, notices)
    except ChaptersError as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None


def path_for(item: pytest.Item) -> Path:
    """`tapes/FILE/TEST.yaml` beside the test's file. A hash tells apart names that a file system would not."""
    name = ".".join([*(node.name for node in item.listchain() if isinstance(node, pytest.Class)), item.name])
    plain = re.sub(r"[^\w.\[\]-]", "_", name, flags=re.ASCII)[:_LONGEST_NAME]
    parameters = name.partition("[")[2]
    if plain != name or parameters != parameters.lower():
        plain += f"-{codec.sha256(codec.encode(name))[:8]}"
    return item.path.parent / "tapes" / item.path.stem / f"{plain}.yaml"


def _deck(item: pytest.Item, settings: Settings, notices: list[str]) -> Deck:
    config = item.config
    lists = {
        "masks": [*settings.tape_masks, *config.getini("tape_masks")],
        "keep": [*settings.tape_keep, *config.getini("tape_keep")],
    }
    for mark in item.iter_markers("tape"):
        if mark.args or not mark.kwargs.keys() <= lists.keys():
            raise ChaptersError("@pytest.mark.tape takes only masks=[...] and keep=[...].")
        for name, values in mark.kwargs.items():
            lists[name] += [values] if isinstance(values, str) else values
    mode, cache = config.getoption("tape_mode"), getattr(config, "cache", None)
    return Deck(
        path_for(item),
        mode,
        masks=lists["masks"],
        keep=lists["keep"],
        keys=(settings.key, settings.upstream_key),
        warn=notices.append,
        if_absent="This test has no tape yet.",
        backups=cache.mkdir("replaced-tapes") / item.path.stem if cache and mode != "replay" else None,
    )


@contextmanager
def _recording(deck: Deck, settings: Settings, loop: BlockingPortal) -> Iterator[str]:
    """The whole proxy, on a scratch store."""
    with tempfile.TemporaryDirectory(prefix="chapters-", ignore_cleanup_errors=True) as store:
        proxy = running(msgspec.structs.replace(settings, store=store), deck=deck)
        with loop.wrap_async_context_manager(proxy) as started:
            yield started.address


@contextmanager
def _replaying(deck: Deck, settings: Settings, loop: BlockingPortal) -> Iterator[str]:
    """Only a player. The test does not wait for it to stop, which takes uvicorn a tenth of a second."""
    listener, ended = socket.create_server((settings.host, 0)), asyncio.Event()
    # asyncio leaves this off for a socket that it is given, and each reply would then wait 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    url = f"http://{settings.host}:{listener.getsockname()[1]}"

    async def serve() -> None:
        with listener:
            async with serving(player_app(deck, settings), listener):
                await ended.wait()

    loop.start_task_soon(serve)
    try:
        yield url
    finally:
        loop.call(ended.set)
