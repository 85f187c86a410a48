"""Who may reach the proxy. It holds all that an agent ever saw, and any web page can send requests to loopback."""

import ipaddress
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import Request

from chapters.errors import ChaptersError
from chapters.headers import holds_key
from chapters.settings import Settings

# No one can register these names, so no web page can be served from them and then be pointed at this machine.
_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def require_key_off_loopback(settings: Settings) -> None:
    if not (settings.key or is_loopback(settings.host)):
        raise ChaptersError(
            f"Binding to {settings.host!r} lets other machines read the archive, so it needs a key. "
            "Set CHAPTERS_KEY, and give the same value to the harness as its API key."
        )


def refuse_own_address(settings: Settings) -> None:
    """A proxy in front of itself would call itself without end."""
    server = urlsplit(settings.upstream)
    host = server.hostname or ""
    if server.port == settings.port and (host == settings.host or is_loopback(host)) and not settings.replay:
        raise ChaptersError(f"The upstream {settings.upstream} is this proxy itself. Change --upstream or --port.")


def check(request: Request, key: str) -> None:
    """Refuse a request without the key, from another machine, or from another origin's web page."""
    headers = request.headers
    if key and not any(holds_key(name, value, key) for name, value in headers.raw):
        raise ChaptersError("This proxy needs its key, as the API key or as a password.", 401, "invalid_api_key")
    host = headers.get("host", "").lower()
    name = host.partition("]")[0].lstrip("[") if host.startswith("[") else host.partition(":")[0]
    is_local = (is_loopback(name) or name in _LOCAL_NAMES) and not _came_over_a_network(request)
    if not (key or is_local):
        raise ChaptersError("Without a key, this proxy answers only to localhost and 127.0.0.1.", 403, "forbidden")
    origin = headers.get("origin", "").lower()
    foreign = (origin == "null" or origin.startswith("http")) and origin.partition("://")[2] != host
    if foreign or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise ChaptersError("Web pages from other origins may not use this proxy.", 403, "forbidden")


def is_from_own_page(request: Request) -> bool:
    """Whether a browser says that the dashboard is asking."""
    headers = request.headers
    origin = headers.get("origin", "").partition("://")[2]
    return headers.get("sec-fetch-site") == "same-origin" or origin.lower() == headers.get("host", "-").lower()


def _came_over_a_network(request: Request) -> bool:
    """Under another ASGI server, the proxy cannot know beforehand which addresses it listens on."""
    address, port = request.scope.get("server") or ("", None)
    return port is not None and not is_loopback(address.removeprefix("::ffff:"))
