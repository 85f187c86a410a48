"""A failure as a response, in the shape that the harness's API expects."""

import logging

from starlette.responses import Response

from chapters import codec
from chapters.dialects import DIALECTS
from chapters.errors import ChaptersError
from chapters.headers import end_to_end
from chapters.http import guards, signin
from chapters.http.routing import dialect_of
from chapters.usage.failure import cause_of

log = logging.getLogger(__name__)

_SCHEMES = {guards.KEY_NEEDED: "Basic", signin.TOKEN_NEEDED: "Bearer"}


def logged_response(error: ChaptersError, path: str) -> Response:
    """For the model's routes. The path is not logged, since a harness may put anything in it."""
    if not error.is_logged:
        log.warning("A request failed with %s: %s", error.status, cause_of(error))
    return error_response(error, path)


def error_response(error: ChaptersError, path: str) -> Response:
    dialect = dialect_of(path.removesuffix("/count_tokens")) or DIALECTS["chat"]
    challenge = {"www-authenticate": f'{_SCHEMES[error.code]} realm="chapters"'} if error.code in _SCHEMES else {}
    response = Response(codec.dumps(dialect.error(error)), error.status, challenge, "application/json")
    response.raw_headers += [header for header in end_to_end(error.headers) if header[0] != b"content-type"]
    return response
