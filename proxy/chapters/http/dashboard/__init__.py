"""The dashboard at `/chapters/`: the files in `static`, which get their data from the routes in `api`.

`guards` has checked the Host and Origin of every request. The policy here is the second line of defence:
should archived text ever reach the page as markup, the browser still runs nothing and sends nothing away.
"""

import asyncio
from functools import cache
from importlib.resources import files

from aiohttp import web

from chapters.errors import ChaptersError
from chapters.http.dashboard import api

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


def setup(app: web.Application) -> None:
    app.router.add_get("/chapters", _to_page)
    app.router.add_get("/chapters/", _file)
    app.router.add_get("/chapters/static/{name}", _file)
    app.router.add_routes(api.routes)
    app.on_response_prepare.append(_protect)


async def _to_page(_: web.Request) -> web.Response:
    raise web.HTTPFound("/chapters/")


async def _file(request: web.Request) -> web.Response:
    name, known = request.match_info.get("name", "index.html"), await asyncio.to_thread(_files)
    if name not in known:
        raise ChaptersError("The proxy has no such page.", 404)
    return web.Response(body=known[name], content_type=_TYPES[name.rpartition(".")[2]], charset="utf-8")


@cache
def _files() -> dict[str, bytes]:
    """A request picks from these by name, and so never names a path."""
    found = files(__package__).joinpath("static").iterdir()
    return {file.name: file.read_bytes() for file in found if file.name.rpartition(".")[2] in _TYPES}


async def _protect(request: web.Request, response: web.StreamResponse) -> None:
    if request.path.startswith("/chapters/"):
        response.headers.update(_HEADERS)
