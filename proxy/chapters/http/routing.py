"""What a request's path and headers say about it: its dialect, its project and whose it is."""

import re
from urllib.parse import unquote

from aiohttp import web

from chapters.conversation.identity import Scope
from chapters.dialects import DIALECTS
from chapters.dialects.base import Dialect
from chapters.engine.services import SERVICES
from chapters.errors import ChaptersError
from chapters.http.headers import api_key
from chapters.settings import PROJECT_NAME

_PROJECT = re.compile(r"/p/([^/?]*)(/.*)")


def dialect_of(path: str) -> Dialect | None:
    """Harnesses differ on whether `/v1` belongs to the base URL, so it may come twice or not at all."""
    route = re.sub(r"^(?:/p/[^/]*)?(?:/v1)*", "/v1", path.rstrip("/"))
    return next((dialect for dialect in DIALECTS.values() if dialect.path == route), None)


def scope_of(request: web.Request, dialect: Dialect) -> Scope:
    services = request.app[SERVICES]
    project = _split(request)[0] or services.settings.project
    return Scope(services.store.owner(api_key(request.headers)), project, dialect.name)


def server_path(request: web.Request) -> str:
    """The path and query to ask the server for. Never a whole URL, so a request cannot choose another server."""
    if ".." in re.split(r"[/\\]", request.path):  # behind a gateway, the path above the upstream's is another server
        raise ChaptersError("A path may not hold '..'.")
    return _split(request)[1]


def _split(request: web.Request) -> tuple[str, str]:
    path = request.rel_url.raw_path_qs
    named = _PROJECT.fullmatch(path)
    if named and not re.fullmatch(PROJECT_NAME, unquote(named[1])):
        raise ChaptersError("A project's name in /p/NAME/ is up to 64 letters, digits, '.', '_' or '-'.")
    return (unquote(named[1]), named[2]) if named else ("", path)
