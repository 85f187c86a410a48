"""Failures whose message is meant for the user. Anything else that is raised is a bug."""


class ChaptersError(Exception):
    """Carries the HTTP status and error code to answer with, should it reach a harness."""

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
