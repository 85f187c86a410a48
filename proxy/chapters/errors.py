"""Failures whose message is meant for the user. Anything else that is raised is a bug."""

import logging
import traceback
from collections.abc import Sequence


class ChaptersError(Exception):
    """A failure with a message for the user.

    It carries the HTTP status, error code and headers to answer with, should it reach a harness.
    """

    headers: Sequence[tuple[bytes, bytes]] = ()
    is_logged = False

    def __init__(self, message: str, status: int = 400, code: str = "invalid_request") -> None:
        super().__init__(message)
        self.status = status
        self.code = code


class StoreError(ChaptersError):
    """The store cannot be read or written."""

    def __init__(self, message: str) -> None:
        super().__init__(message, 507, "store_failed")


class ServerError(ChaptersError):
    """The model server refused or failed. `details` is its own error object, where it sent one."""

    def __init__(self, message: str, status: int = 502, details: dict[str, object] | None = None) -> None:
        super().__init__(message, status, "upstream_error")
        self.details = details or {}


class NoAnswerError(ServerError):
    """The model server gave no usable answer. `cause` is the proxy's own words, and only `quoting` may be others'."""

    def __init__(self, cause: str, quoting: str = "") -> None:
        super().__init__(f"{cause}: {quoting}" if quoting else cause)
        self.cause = cause


def reportable(error: Exception) -> ChaptersError:
    """Anything but a ChaptersError is a bug, and is logged."""
    if isinstance(error, ChaptersError):
        return error
    logging.getLogger(__name__).error("%s", whereabouts(error))
    return ChaptersError(f"The proxy failed with {type(error).__name__}; its log has the details.", 500, "proxy_error")


def whereabouts(error: BaseException) -> str:
    """Its kind and where it happened, but not its message, which could quote a conversation or a key."""
    return f"{type(error).__name__} at\n{''.join(traceback.format_tb(error.__traceback__))}".rstrip()
