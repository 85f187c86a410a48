"""Who may reach the proxy. It holds all that an agent ever saw, and any web page can send requests to loopback."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.requests import Request

from chapters.errors import ChaptersError
from chapters.headers import holds_key
from chapters.settings import Settings

KEY_NEEDED = "invalid_api_key"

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
            f"Binding to {settings.host!r} lets other machines use the model and recall, so it needs a key. "
            "Set CHAPTERS_KEY, and give the same value to the harness as its API key."
        )


def refuse_own_address(settings: Settings) -> None:
    """A proxy in front of itself would call itself without end."""
    server = urlsplit(settings.upstream)
    host = server.hostname or ""
    if server.port == settings.port and (host == settings.host or is_loopback(host)) and not settings.replay:
        raise ChaptersError(f"The upstream {settings.upstream} is this proxy itself. Change --upstream or --port.")


def check_model_route(request: Request, settings: Settings) -> None:
    """Refuse a call to the model from another machine or origin, unless the settings allow it, or without the key."""
    if _is_from_another_origin(request) and request.headers.get("origin", "").lower() not in settings.allowed_origins:
        raise _forbidden(
            "Web pages from other origins may not use this proxy. "
            "To let one call the model, add its origin to the setting allowed_origins (CHAPTERS_ALLOWED_ORIGINS)."
        )
    _check_host(request, settings, settings.allowed_hosts)
    check_key(request, settings)


def check_own_route(request: Request, settings: Settings) -> None:
    """Refuse a call to the proxy's own pages from another origin or, if there is no key, from another machine."""
    if _is_from_another_origin(request):
        raise _forbidden("Web pages from other origins may not use this route, even those in allowed_origins.")
    _check_host(request, settings, ())


def check_key(request: Request, settings: Settings) -> None:
    if settings.key and not any(holds_key(name, value, settings.key) for name, value in request.headers.raw):
        raise ChaptersError("This proxy needs its key, as the API key or as a password.", 401, KEY_NEEDED)


def _check_host(request: Request, settings: Settings, allowed: Collection[str]) -> None:
    if settings.key:
        return
    if _came_over_a_network(request):  # a Host is whatever the caller says, so allowed_hosts cannot vouch for it
        raise _forbidden("A request over a network needs a key, even for one of allowed_hosts. Set CHAPTERS_KEY.")
    host = request.headers.get("host", "").lower()
    name = host.partition("]")[0].lstrip("[") if host.startswith("[") else host.partition(":")[0]
    if not (is_loopback(name) or name in _LOCAL_NAMES or name in allowed or host in allowed):
        raise _forbidden(
            "Without a key, this proxy answers only to localhost and 127.0.0.1. "
            "To open the model's routes to another name, add it to the setting allowed_hosts (CHAPTERS_ALLOWED_HOSTS)."
        )


def _is_from_another_origin(request: Request) -> bool:
    headers = request.headers
    origin, host = headers.get("origin", "").lower(), headers.get("host", "").lower()
    foreign = (origin == "null" or origin.startswith("http")) and origin.partition("://")[2] != host
    return foreign or headers.get("sec-fetch-site") in ("cross-site", "same-site")


def _forbidden(reason: str) -> ChaptersError:
    return ChaptersError(reason, 403, "forbidden")


def _came_over_a_network(request: Request) -> bool:
    """Under another ASGI server, the proxy cannot know beforehand which addresses it listens on."""
    address, port = request.scope.get("server") or ("", None)
    return port is not None and not is_loopback(address.removeprefix("::ffff:"))
