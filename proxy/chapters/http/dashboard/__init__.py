"""The dashboard at `/chapters/`: the files in `static`, which get their data from the routes in `api`.

The files are open to all, and the data needs a sign-in. The policy here is the second line of defence:
should archived text ever reach the page as markup, the browser still runs nothing and sends nothing away.
"""

from functools import cache
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route
from starlette.types import Message, Send

from chapters.errors import ChaptersError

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


def protected(send: Send) -> Send:
    """`send`, adding the page's policy to a response's headers."""

    async def send_with_policy(message: Message) -> None:
        if message["type"] == "http.response.start":
            policy = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]
            message["headers"] = [*message["headers"], *policy]
        await send(message)

    return send_with_policy


def _to_page(request: Request) -> Response:
    return RedirectResponse(f"{request.scope.get('root_path', '')}/chapters/", 302)


def _file(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    if name not in _files():
        raise ChaptersError("The proxy has no such page.", 404)
    return Response(_files()[name], media_type=f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8")


@cache
def _files() -> dict[str, bytes]:
    """A request picks from these by name, and so never names a path."""
    found = files(__package__).joinpath("static").iterdir()
    return {file.name: file.read_bytes() for file in found if file.name.rpartition(".")[2] in _TYPES}


PAGE_ROUTES = [Route("/chapters", _to_page), Route("/chapters/", _file), Route("/chapters/static/{name}", _file)]
