"""Finding the proxy that serves a store, so that a command needs no port to ask it what it is doing."""

from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from chapters import codec
from chapters.codec import Json
from chapters.settings import Settings
from chapters.store.database import Store

STATE_PATH = "/chapters/state.json"
_ANYWHERE = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}


def announce(store: Store, settings: Settings) -> None:
    """Record the proxy's address. It outlasts the proxy, so whoever reads it checks who answers."""
    if settings.port:
        host = _ANYWHERE.get(settings.host, settings.host)
        address = f"http://{f'[{host}]' if ':' in host else host}:{settings.port}"
        with store.transaction() as connection:
            connection.execute("INSERT OR REPLACE INTO meta VALUES ('address', ?)", [address])


def state(store: Store, key: str) -> Json | None:
    """The live state with its `address`; only that and `locked` if the proxy wants another key. None if it is down."""
    row = store.one("SELECT value FROM meta WHERE name = 'address'")
    if not row:
        return None
    connection = HTTPConnection(urlsplit(row[0]).netloc, timeout=2)
    try:
        connection.request("GET", STATE_PATH, headers={"authorization": b"Bearer " + codec.encode(key)})
        response = connection.getresponse()
        if response.status == 401:
            return {"address": row[0], "locked": True}
        answer = codec.loads(response.read())
        return {"address": row[0], **answer} if store.root.samefile(answer["store"]) else None
    except (OSError, HTTPException, ValueError, LookupError, TypeError):
        return None
    finally:
        connection.close()


def activity(request: Json) -> str:
    """One of the state's `live` requests, in words."""
    done = f" {request['prefilled']:,}/{request['prompt']:,}" if request["prefilled"] is not None else ""
    phase = request["phase"] + (done if request["phase"] == "prefilling" else "")
    return f"{request['conversation']} m{request['length']} | {phase} | {request['seconds']:.0f}s"
