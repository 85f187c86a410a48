"""Finding the proxy that serves a store, so that a command needs no port to ask it what it is doing."""

import secrets
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from chapters import codec
from chapters.codec import Json
from chapters.store import token
from chapters.store.database import Store

STATE_PATH = "/chapters/state.json"
PROOF_PATH = "/chapters/proof"
HEALTH_PATH = "/chapters/health"
HEALTHY = {"service": "chapters", "status": "ok"}  # anyone may ask, so the answer never varies
_ANYWHERE = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}


def address_of(host: str, port: int) -> str:
    """The URL at which this machine reaches a listener."""
    host = _ANYWHERE.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def announce(store: Store, address: str) -> None:
    """Record the proxy's address. It outlasts the proxy, so whoever reads it checks who answers."""
    with store.transaction() as connection:
        connection.execute("INSERT OR REPLACE INTO meta VALUES ('address', ?)", [address])


def is_healthy(address: str) -> bool:
    """Whether a proxy answers there, whichever store it keeps."""
    try:
        with closing(HTTPConnection(urlsplit(address).netloc, timeout=2)) as connection:
            connection.request("GET", HEALTH_PATH)
            return bool(codec.loads(connection.getresponse().read(1000)) == HEALTHY)
    except (OSError, HTTPException, ValueError):
        return False


def state(store: Store, address: str = "") -> Json | None:
    """The live state of the store's own proxy, with its `address`: this one, or the last announced. None if down."""
    announced, own = store.one("SELECT value FROM meta WHERE name = 'address'"), token.read(store)
    address = address or (announced[0] if announced else "")
    if not (address and own):
        return None
    try:
        with closing(HTTPConnection(urlsplit(address).netloc, timeout=2)) as connection:
            if not _proves_itself(connection, own):
                return None
            connection.request("GET", STATE_PATH, headers={"authorization": f"Bearer {own.secret}"})
            answer = codec.loads(connection.getresponse().read())
        return {"address": address, **answer} if store.root.samefile(answer["store"]) else None
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return None


def _proves_itself(connection: HTTPConnection, own: token.Token) -> bool:
    """Whether the listener has the token already. Any program can take a port that the proxy has left."""
    connection.connect()
    connection.auto_open = False  # a second connection could reach another listener
    challenge = secrets.token_hex(16)
    expected = own.proof(challenge, *connection.sock.getpeername()[:2]).encode()
    connection.request("GET", f"{PROOF_PATH}?challenge={challenge}")
    return connection.getresponse().read(len(expected) + 1) == expected


def activity(request: Json) -> str:
    """One of the state's `live` requests, in words."""
    done = f" {request['prefilled']:,}/{request['prompt']:,}" if request["prefilled"] is not None else ""
    phase = request["phase"] + (done if request["phase"] == "prefilling" else "")
    return f"{request['conversation']} m{request['length']} | {phase} | {request['seconds']:.0f}s"
