"""Invariant 10, as a test of one request: no other conversation, program or account gets the archive's text."""

import sys
from contextlib import closing, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

from chapters.store import token
from tests.invariants.checks import Exchange, it_sees_only_its_own_past, require

_ROUTES = ("/chapters/api/conversations", "/chapters/api/search?query=Task", "/chapters/rules", "/chapters/state.json")


def the_archive_is_its_owners(exchange: Exchange) -> None:
    stage = exchange.stage
    it_sees_only_its_own_past(exchange)  # `World.paste_summary` gives it a conversation under the same key to see

    # Another program, which has all the headers that the model server was sent, the harness's key among them.
    overheard = {name: value for visit in exchange.outcome.visits for name, value in visit.headers.items()}
    keys = {name: value for name, value in overheard.items() if name.lower() in ("authorization", "x-api-key")}
    with closing(HTTPConnection(urlsplit(stage.url).netloc, timeout=60)) as program:
        for route in _ROUTES:
            program.request("GET", route, headers=keys)
            answer = program.getresponse()
            answer.read()
            require(answer.status == 401, f"another program got {answer.status} from {route}")
    require((stage.store / token.FILE).read_text().strip() not in str(overheard), "the server was sent the token")

    for path in () if sys.platform == "win32" else (stage.store, *stage.store.rglob("*")):
        with suppress(FileNotFoundError):  # a draft
            require(not path.stat().st_mode & 0o077, f"another account may open {path.name}")
