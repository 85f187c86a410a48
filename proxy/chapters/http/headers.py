"""Which HTTP headers cross the proxy."""

from collections.abc import Mapping

KEY_HEADERS = ("authorization", "x-api-key", "api-key")

# These describe one connection, or a body that has been decoded on the way.
_OF_THE_HOP = {
    *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer", "transfer-encoding"),
    *("upgrade", "host", "expect", "content-length", "content-encoding", "accept-encoding"),
}


def onward(headers: Mapping[str, str]) -> dict[str, str]:
    return {key: value for name, value in headers.items() if (key := name.lower()) not in _OF_THE_HOP}


def api_key(headers: Mapping[str, str]) -> str:
    """`headers` has lower-case names, or ignores case."""
    keys = (key_in(name, headers.get(name, "")) for name in KEY_HEADERS)
    return "\n".join(dict.fromkeys(filter(None, keys)))


def key_in(header: str, value: str) -> str:
    """The value without a scheme such as `Bearer`."""
    return "".join(value.split(None, 1)[-1:]) if header == "authorization" else value
