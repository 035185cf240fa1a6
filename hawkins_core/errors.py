"""Every error that Hawkins raises on purpose.

A class fixes the exit status and the HTTP status. `code` is the stable name that programs match on.
The message is for people: it names the cause and the fix, and never holds SQL, parameters or secrets.
"""

from typing import ClassVar


class HawkinsError(Exception):
    """The base class. `details` are extra JSON fields for the caller, such as `currentId`."""

    code: str = "internal"
    exit_status: ClassVar[int] = 1
    http_status: ClassVar[int] = 500

    def __init__(self, message: str, *, code: str | None = None, details: dict[str, object] | None = None):
        super().__init__(message)
        self.code = code or self.code
        self.details = details or {}

    def to_json(self) -> dict[str, object]:
        """The body of an HTTP error, and of a tool error."""
        return {"error": str(self), "code": self.code, **self.details}


class InvalidInput(HawkinsError):
    """An argument or a file is not acceptable."""

    code, exit_status, http_status = "bad_request", 2, 400


class TooLarge(InvalidInput):
    """Input is past a stated limit."""

    code, http_status = "too_large", 413


class NotFound(HawkinsError):
    """No such thing exists, or the caller may not see it."""

    code, exit_status, http_status = "not_found", 2, 404


class Conflict(HawkinsError):
    """The request does not fit the present state, usually because someone else changed it first."""

    code, exit_status, http_status = "conflict", 2, 409


class Forbidden(HawkinsError):
    """The caller is known, and may not do this."""

    code, exit_status, http_status = "forbidden", 2, 403


class Unauthorized(HawkinsError):
    """The token is missing, wrong or revoked."""

    code, exit_status, http_status = "unauthorized", 3, 401


class SettingsError(HawkinsError):
    """The environment or config.toml is wrong."""

    code, exit_status = "bad_settings", 2


class ServiceError(HawkinsError):
    """Linear, the VECNA server or a model did not give a usable answer."""

    code, exit_status, http_status = "unavailable", 3, 502


class DatabaseError(HawkinsError):
    """The database is unreachable, busy, full or of another schema version."""

    code, exit_status, http_status = "database", 4, 503
