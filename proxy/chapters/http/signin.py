"""Who may see and change conversations: a program that has the store's token, or a browser that has signed in.

A browser trades a link's ticket for a secret of its own, which the page keeps in its origin's storage. A cookie would
go to every port of the host. A ticket works once, so the browser's history holds nothing of use. Tickets and secrets
end with the process, since an open page goes on calling whichever program listens on the port next.
"""

import logging
import secrets
import time

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from chapters.errors import ChaptersError, StoreError
from chapters.headers import Headers, holds_key
from chapters.store import token
from chapters.store.database import Store
from chapters.usage.live import PROOF_PATH

log = logging.getLogger(__name__)

TOKEN_NEEDED = "invalid_token"
_HOW = (
    "Run `chapters dashboard` for a link that signs a browser in. "
    "A script sends what `chapters dashboard --token` prints, as a bearer token."
)


class Access:
    """The store's token, and the browsers that have signed in since the proxy started."""

    def __init__(self, store: Store) -> None:
        try:
            self.token = token.read_or_make(store)
        except StoreError as error:  # a store that cannot be written does not stop the proxy
            log.warning("%s. `chapters dashboard` has no token to sign in with until the proxy is restarted.", error)
            self.token = token.Token()
        self._started = time.time_ns()
        self._browsers: dict[str, str] = {}  # each one's secret, by the ticket that it spent

    def require(self, headers: Headers) -> None:
        """Refuse a request that has neither the token nor a browser's secret."""
        if not any(holds_key(*header, secret) for header in headers for secret in self._secrets()):
            raise ChaptersError(f"Conversations are shown only to their owner. {_HOW}", 401, TOKEN_NEEDED)

    def sign_in(self, ticket: str) -> str:
        """Spend a ticket, and return the browser's secret."""
        issued = self.token.issued(ticket)
        if issued is None or issued < self._started or ticket in self._browsers:
            raise ChaptersError(f"That link has been used, or is not from this run. {_HOW}", 401, TOKEN_NEEDED)
        self._browsers[ticket] = secrets.token_hex(32)
        return self._browsers[ticket]

    def without_token(self, headers: Headers) -> Headers:
        """The headers that may go to the model server. A script may well use one client for every route."""
        return [header for header in headers if not holds_key(*header, self.token.secret)]

    def _secrets(self) -> list[str]:
        return [self.token.secret, *self._browsers.values()]


def access_of(request: Request) -> Access:
    access: Access = request.app.state.access
    return access


async def _sign_in(request: Request) -> Response:
    return JSONResponse({"secret": access_of(request).sign_in(request.headers.get("x-api-key", ""))})


async def _prove(request: Request) -> Response:
    host, port = request.scope.get("server") or ("", None)
    return Response(access_of(request).token.proof(request.query_params.get("challenge", ""), host, port))


ROUTES = [Route("/chapters/sign-in", _sign_in, methods=["POST"]), Route(PROOF_PATH, _prove)]
