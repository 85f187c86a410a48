"""HTTP headers: which of them cross the proxy, and which hold a key."""

import base64
import hmac
from collections.abc import Iterable, Sequence
from contextlib import suppress

# As ASGI has them: in order, with lower-case names, and with a name repeated as often as it was sent.
Headers = Sequence[tuple[bytes, bytes]]

KEY_HEADERS = (b"authorization", b"x-api-key", b"api-key")
JSON_TYPE = (b"content-type", b"application/json")

# These describe one connection, or a body that has been decoded on the way.
_HOP_BY_HOP = frozenset(
    b"connection keep-alive proxy-authenticate proxy-authorization te trailer transfer-encoding upgrade host expect"
    b" content-length content-encoding accept-encoding".split()
)


def end_to_end(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    """The headers that a proxy passes on."""
    lowered = ((name.lower(), value) for name, value in headers)
    return [(name, value) for name, value in lowered if name not in _HOP_BY_HOP]


def with_header(headers: Headers, header: tuple[bytes, bytes]) -> Headers:
    """The headers with this one in place of any that have its name."""
    return [*(other for other in headers if other[0] != header[0]), header]


def bearer(key: str) -> Headers:
    """The header that carries an API key, if there is one."""
    return [(b"authorization", b"Bearer " + _bytes_of(key))] if key else []


def api_key(headers: Headers) -> str:
    """The key that a request carries. Where it has several, they count together as one."""
    keys = (_key_in(name, value) for wanted in KEY_HEADERS for name, value in headers if name == wanted)
    return b"\n".join(dict.fromkeys(filter(None, keys))).decode(errors="surrogateescape")


def holds_key(name: bytes, value: bytes, key: str) -> bool:
    """Whether a header carries `key`, as an API key or as a browser's password."""
    if name not in KEY_HEADERS:
        return False
    given = [_key_in(name, value)]
    if name == b"authorization" and value.lower().startswith(b"basic "):
        with suppress(ValueError):
            given.append(base64.b64decode(given[0]).partition(b":")[2])
    return any(hmac.compare_digest(one, _bytes_of(key)) for one in given)


def _key_in(name: bytes, value: bytes) -> bytes:
    """The value without a scheme such as `Bearer`."""
    return b"".join(value.split(None, 1)[-1:]) if name == b"authorization" else value


def _bytes_of(key: str) -> bytes:
    return key.encode(errors="surrogateescape")
