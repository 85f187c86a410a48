"""Who may reach the proxy. It holds all that an agent ever saw, and any web page can send requests to loopback."""

import base64
import hmac
import ipaddress
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace
from urllib.parse import urlsplit

from aiohttp import web

from chapters import codec
from chapters.backends.transport import Call, Reply, Transport
from chapters.errors import ChaptersError
from chapters.http.headers import KEY_HEADERS, key_in
from chapters.settings import Settings

# No one can register these names, so no web page can be served from them and then be pointed at this machine.
_LOCAL_NAMES = ("localhost", "host.docker.internal", "host.containers.internal")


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


def check(request: web.Request, key: str) -> None:
    headers = request.headers
    if key and not any(_holds(name, headers.get(name, ""), key) for name in KEY_HEADERS):
        raise ChaptersError("This proxy needs its key, as the API key or as a password.", 401, "invalid_api_key")
    host = headers.get("host", "").lower()
    name = host.partition("]")[0].lstrip("[") if host.startswith("[") else host.partition(":")[0]
    if not (key or is_loopback(name) or name in _LOCAL_NAMES):
        raise ChaptersError("Without a key, this proxy answers only to localhost and 127.0.0.1.", 403, "forbidden")
    origin = headers.get("origin", "").lower()
    foreign = (origin == "null" or origin.startswith("http")) and origin.partition("://")[2] != host
    if foreign or headers.get("sec-fetch-site") in ("cross-site", "same-site"):
        raise ChaptersError("Web pages from other origins may not use this proxy.", 403, "forbidden")


def is_from_own_page(request: web.Request) -> bool:
    """Whether a browser says that the dashboard is asking."""
    origin = request.headers.get("origin", "").lower()
    return request.headers.get("sec-fetch-site") == "same-origin" or origin.partition("://")[2] == request.host.lower()


class KeyKeeper(Transport):
    """The proxy's key opens the whole archive, so it stops here. The server gets its own, if it has one."""

    def __init__(self, transport: Transport, settings: Settings) -> None:
        self._transport = transport
        self._key = settings.key
        self._in_its_place = {"authorization": f"Bearer {settings.upstream_key}"} if settings.upstream_key else {}

    def open(self, call: Call) -> AbstractAsyncContextManager[Reply]:
        withheld = {
            name: value
            for name, value in call.headers.items()
            if name in KEY_HEADERS and (self._in_its_place or _holds(name, value, self._key))
        }
        headers = {name: value for name, value in call.headers.items() if name not in withheld} | self._in_its_place
        return self._transport.open(replace(call, headers=headers, withheld=withheld))

    async def close(self) -> None:
        await self._transport.close()


def _holds(header: str, value: str, key: str) -> bool:
    given = [key_in(header, value)]
    if header == "authorization" and value.lower().startswith("basic "):  # a browser, at the dashboard
        with suppress(ValueError):
            given.append(base64.b64decode(given[0]).decode().partition(":")[2])
    return any(hmac.compare_digest(codec.encode(one), codec.encode(key)) for one in given)
