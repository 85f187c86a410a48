"""What a request's path and headers say about it: its dialect, its project and whose it is."""

import re
from urllib.parse import quote, unquote

from starlette.requests import Request

from chapters.conversation.identity import Scope
from chapters.dialects import DIALECTS
from chapters.dialects.base import Dialect
from chapters.engine.engine import Engine
from chapters.errors import ChaptersError
from chapters.headers import api_key
from chapters.settings import PROJECT_NAME

_PROJECT = re.compile(r"/p/([^/?]*)(/.*)")
_BASE = re.compile(r"^(?:/p/[^/]*)?(?:/v1)*")
_BY_PATH = {dialect.path: dialect for dialect in DIALECTS.values()}


def engine_of(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


def path_of(request: Request) -> str:
    """The decoded path, below wherever the app is mounted."""
    path: str = request.scope["path"]
    root = request.scope.get("root_path", "")
    # As the router reads it, or a route could be reached past its guard: a mount at /chap is no part of /chapters.
    return path.removeprefix(root) if f"{path}/".startswith(f"{root}/") else path


def dialect_of(path: str) -> Dialect | None:
    """The API that a path names. Harnesses differ on whether `/v1` is in the base URL, so it may come twice or not."""
    return _BY_PATH.get(_BASE.sub("/v1", path.rstrip("/")))


def scope_of(request: Request, dialect: Dialect) -> Scope:
    engine = engine_of(request)
    project = _project_and_rest(request)[0] or engine.settings.project
    return Scope(engine.store.owner(api_key(request.scope["headers"])), project, dialect.name)


def server_path(request: Request) -> str:
    """The path and query to ask the server for. Never a whole URL, so a request cannot choose another server."""
    if ".." in re.split(r"[/\\]", path_of(request)):  # behind a gateway, the path above the upstream's is another's
        raise ChaptersError("A path may not hold '..'.")
    query = request.scope["query_string"].decode("latin-1")
    return _project_and_rest(request)[1] + (f"?{query}" if query else "")


def _project_and_rest(request: Request) -> tuple[str, str]:
    """The project that the path names, if any, and the rest of the path with its escapes as they were sent."""
    scope = request.scope
    whole = scope["raw_path"].decode("latin-1") if scope.get("raw_path") else quote(scope["path"])
    path = whole.removeprefix(quote(scope.get("root_path", "")))
    if not path.startswith("/"):
        raise ChaptersError("A path must begin with '/'.")
    named = _PROJECT.fullmatch(path)
    if named and not re.fullmatch(PROJECT_NAME, unquote(named[1])):
        raise ChaptersError("A project's name in /p/NAME/ is up to 64 letters, digits, '.', '_' or '-'.")
    return (unquote(named[1]), named[2]) if named else ("", path)
