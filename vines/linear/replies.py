"""Reading one HTTP reply from Linear. The body counts before the status: a rate limit is often a 400."""

import json
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from hawkins_core.errors import HawkinsError, ServiceError, SettingsError

Cause = Literal[
    "no_key",
    "bad_settings",
    "no_team",
    "other_workspace",
    "network",
    "timeout",
    "rate_limited",
    "unauthorized",
    "server_error",
    "bad_reply",
    "not_found",
    "conflict",
    "invalid",
    "refused",
    "error",
]

_OUTAGES = {"no_key", "network", "timeout", "rate_limited", "unauthorized", "server_error", "bad_reply"}
_REFUSALS: dict[str, Cause] = {
    "INVALID_INPUT": "invalid",
    "INPUT_ERROR": "refused",
    "QUOTA_EXCEEDED": "refused",
    "USAGE_LIMIT_EXCEEDED": "refused",
}
_FIXES = {
    "network": "Check the network and LINEAR_API_URL.",
    "timeout": "Try again, or raise LINEAR_TIMEOUT_SECONDS.",
    "rate_limited": "Try again later.",
    "unauthorized": "Check LINEAR_API_KEY.",
    "server_error": "Try again later.",
    "bad_reply": "Check LINEAR_API_URL.",
    "not_found": "Check the reference, and that the key may see its team.",
    "no_team": "Set LINEAR_TEAM to one of them.",
    "other_workspace": "Check LINEAR_API_KEY.",
}


@dataclass(frozen=True, slots=True)
class Failure:
    """A request that gave no usable answer. It is returned, so that no caller mistakes it for absence."""

    cause: Cause
    message: str
    retry_after: float = 0

    @property
    def is_outage(self) -> bool:
        """Any other request would fare the same just now."""
        return self.cause in _OUTAGES

    @property
    def is_final(self) -> bool:
        """The same request would fare the same at any time."""
        return self.cause in ("not_found", "invalid", "refused")

    def error(self) -> HawkinsError:
        text = f"{self.message.rstrip('.')}. {_FIXES.get(self.cause, '')}".rstrip()
        if self.cause == "no_team":
            return SettingsError(text)
        return ServiceError(text, code=f"linear_{self.cause}")


def read_reply(status: int, headers: Mapping[str, str], body: bytes) -> dict[str, Any] | Failure:
    """The reply's `data`, only if nothing at all went wrong."""
    try:
        reply = json.loads(body)
    except (ValueError, RecursionError):
        reply = None
    errors = _errors(reply.get("errors")) if isinstance(reply, dict) else []
    said = "; ".join(f"{message} ({code})" if code else message for code, message in errors[:3])
    detail = f"HTTP {status}: {said}" if said else f"HTTP {status}"
    codes = {code for code, _ in errors}
    if status == 429 or "RATELIMITED" in codes:
        return Failure("rate_limited", f"Linear's rate limit was reached: {detail}", _wait(headers))
    if status in (401, 403) or "AUTHENTICATION_ERROR" in codes:
        return Failure("unauthorized", f"Linear refused the key: {detail}")
    if status >= 500:
        return Failure("server_error", f"Linear had a server error: {detail}", _wait(headers))
    if not isinstance(reply, dict) or (status != 200 and not (status == 400 and errors)):
        return Failure("bad_reply", f"Linear's reply is not a GraphQL result: {detail}")
    if errors:
        return Failure(_cause(errors, reply.get("data")), f"Linear answered {detail}")
    if not isinstance(data := reply.get("data"), dict):
        return Failure("bad_reply", "Linear's reply has neither data nor errors")
    return data


def _cause(errors: list[tuple[str, str]], data: object) -> Cause:
    if data is None and errors == [("INPUT_ERROR", "Entity not found: Issue")]:
        return "not_found"
    code, message = errors[0]
    if "conflict on insert" in message.lower():
        return "conflict"
    return _REFUSALS.get(code, "error")


def _errors(listed: object) -> list[tuple[str, str]]:
    """The code and the message of each."""
    if not listed:
        return []
    found = []
    for error in listed if isinstance(listed, list) else [listed]:
        match error:
            case {"message": str(message), "extensions": {"code": str(code)}}:
                found.append((code, message))
            case {"extensions": {"code": str(code)}}:
                found.append((code, "an error"))
            case {"message": str(message)}:
                found.append(("", message))
            case _:
                found.append(("", "an unreadable error"))
    return found


def _wait(headers: Mapping[str, str]) -> float:
    try:
        if "retry-after" in headers:
            seconds = float(headers["retry-after"])
        elif headers.get("x-ratelimit-requests-remaining") == "0":
            seconds = float(headers.get("x-ratelimit-requests-reset", 0)) / 1000 - time.time()
        else:
            return 0
    except ValueError:
        return 0
    return max(seconds, 0) if math.isfinite(seconds) else 0
