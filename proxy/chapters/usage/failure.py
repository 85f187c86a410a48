"""Why a request failed, in words that are safe to log.

What the harness is told may quote the request, and so a conversation or a key. A cause never comes from there.
"""

from chapters.backends.overflow import overflow_in, pool_is_full
from chapters.errors import ChaptersError, NoAnswerError, ServerError, StoreError

_BY_CODE = {
    "window_unknown": "the model server does not report this model's window; check its name, or set --window",
    "header_too_large": "the system prompt and tools leave no room in the window",
    "invalid_api_key": "the request lacks the proxy's key",
    "forbidden": "the request's origin or host is not allowed",
    "proxy_error": "a bug in the proxy, whose place is logged above",
}
_BY_STATUS = {
    404: "there is no such route",
    408: "the request's body did not arrive in time",
    413: "the request is too large",
    415: "the request's compression is unknown",
}
_BY_SERVERS_STATUS = {
    401: "the model server did not accept the API key",
    403: "the model server did not allow the request",
    404: "the model server has no such model or route",
    429: "the model server is limiting requests",
    503: "the model server is loading or busy",
}


def cause_of(error: ChaptersError) -> str:
    match error:
        case NoAnswerError():
            return error.cause
        case StoreError():
            return str(error)
        case ServerError():
            return _servers_cause(error)
    return _BY_CODE.get(error.code) or _BY_STATUS.get(error.status, "the request is malformed, or is past a limit")


def _servers_cause(error: ServerError) -> str:
    overflow = overflow_in(error)
    if overflow:
        return f"the prompt has too many {'images' if overflow.pictures else 'tokens'} for the model server"
    if pool_is_full(error):
        return "other requests have filled the model server's context"
    otherwise = "refused the request" if error.status < 500 else "reported an error of its own"
    return _BY_SERVERS_STATUS.get(error.status, f"the model server {otherwise}")
