"""The token that opens a store's conversations over HTTP. Only the store's owner can read the file that holds it.

Where a secret could be seen by others, something signed with the token goes in its place: a ticket in a link, and a
proof in the answer to a challenge.
"""

import hmac
import re
import secrets
import time
from dataclasses import dataclass, field

from chapters.codec import encode
from chapters.store.database import DATABASE, Store

FILE = f"{DATABASE}-token"  # a name that the .gitignore of every store covers
_PREFIX = "chapters1_"  # with the format's version
_TOKEN = re.compile(rf"{_PREFIX}[0-9a-f]{{64}}")
_TICKET = re.compile(r"([0-9]{1,20})\.([0-9a-f]{32})")


@dataclass(frozen=True)
class Token:
    """A secret of 256 bits, and what can be signed with it."""

    secret: str = field(default_factory=lambda: _PREFIX + secrets.token_hex(32), repr=False)

    def link(self, address: str) -> str:
        """A new link that signs a browser in. Its ticket is in the fragment, which no request or Referer carries."""
        issued = time.time_ns()
        return f"{address}/chapters/#ticket={issued}.{self._signature(f'ticket {issued}')}"

    def issued(self, ticket: str) -> int | None:
        """When this token signed the ticket, in nanoseconds; None if it did not."""
        parts = _TICKET.fullmatch(ticket)
        if parts and hmac.compare_digest(parts[2], self._signature(f"ticket {parts[1]}")):
            return int(parts[1])
        return None

    def proof(self, challenge: str, host: str, port: int | None) -> str:
        """Evidence that the listener at this socket address has the token. Relayed from another address, it fails."""
        return self._signature(f"proof {host} {port} {challenge}")

    def _signature(self, text: str) -> str:
        return hmac.new(self.secret.encode(), encode(text), "sha256").hexdigest()[:32]


def read(store: Store) -> Token | None:
    """The store's token, unless its file is missing, unreadable or damaged."""
    try:
        secret = (store.root / FILE).read_text("ascii", "replace").strip()
    except OSError:
        return None
    return Token(secret) if _TOKEN.fullmatch(secret) else None


def read_or_make(store: Store) -> Token:
    """The store's token, which is made if there is none. Proxies that start together get the same one."""
    token = read(store)
    if token:
        return token
    with store.transaction():
        token = read(store) or Token()
        store.write_file(FILE, f"{token.secret}\n".encode())
    return token
