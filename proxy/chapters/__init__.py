"""A reverse proxy that sends a model a bounded view of an ever-growing conversation.

A harness resends its whole history with every request. `engine/exchange.py` takes one such request through

    parse -> identify -> admit new messages -> continue if full -> send -> relay, answering recalls -> record usage

and is the place to start reading. `window/` makes the decisions and touches no socket, disk or clock.
`docs/architecture.md` has the words, the invariants and the order in which packages may import each other.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from chapters.errors import ChaptersError
    from chapters.http.app import create_app
    from chapters.settings import Settings
    from chapters.tapes.transport import TapeTransport

__all__ = ["ChaptersError", "Settings", "TapeTransport", "create_app"]

# Each name is imported when it is first used, so that a command does not load the server.
_MODULES = {
    "ChaptersError": "errors",
    "Settings": "settings",
    "TapeTransport": "tapes.transport",
    "create_app": "http.app",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
