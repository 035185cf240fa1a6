"""From a request's path, query and body to an endpoint and its arguments."""

import asyncio
import json
from collections.abc import Iterable
from typing import Any, NoReturn
from urllib.parse import parse_qsl, unquote_to_bytes

from starlette.requests import ClientDisconnect
from starlette.types import Receive

from hawkins.http.endpoint import Endpoint
from hawkins.http.gate import Headers
from hawkins_core.errors import HawkinsError, InvalidInput, NotFound, TooLarge

BODY_BYTES = 2**20
BODY_SECONDS = 30
_FIELD_PLACE = 3  # as in /v1/recall/{topic}


class WrongMethod(HawkinsError):
    code, http_status = "method_not_allowed", 405


class SlowBody(HawkinsError):
    code, http_status = "timeout", 408


class Router:
    """Matches the path as it was sent, because once decoded `ci%2Fcd` would be two segments."""

    def __init__(self, endpoints: Iterable[Endpoint]) -> None:
        self._routes: dict[tuple[bytes | None, ...], tuple[str, dict[str, Endpoint]]] = {}
        for endpoint in endpoints:
            parts = endpoint.path.split("/")
            key = tuple(None if part.startswith("{") else part.encode() for part in parts)
            field = parts[_FIELD_PLACE].strip("{}") if None in key else ""
            self._routes.setdefault(key, (field, {}))[1][endpoint.method] = endpoint

    def find(self, method: str, raw_path: bytes) -> tuple[Endpoint, dict[str, str]]:
        parts = raw_path.removesuffix(b"/").split(b"/")
        route = self._routes.get(tuple(parts))
        if not route and len(parts) > _FIELD_PLACE:
            route = self._routes.get((*parts[:_FIELD_PLACE], None, *parts[_FIELD_PLACE + 1 :]))
        if not route:
            raise no_route()
        field, methods = route
        if not (endpoint := methods.get("GET" if method == "HEAD" else method)):
            raise WrongMethod(
                f"this route takes {' or '.join(methods)}", details={"allow": ", ".join(methods)}
            )
        if not field:
            return endpoint, {}
        return endpoint, {field: unquote_to_bytes(parts[_FIELD_PLACE]).decode(errors="surrogateescape")}


def no_route() -> NotFound:
    return NotFound("there is no such route. /openapi.json lists those that exist.")


def query_values(query: bytes) -> dict[str, Any]:
    return dict(parse_qsl(query.decode(errors="replace"), keep_blank_values=True)) if query else {}


async def read_body(receive: Receive, headers: Headers) -> bytes:
    """The limit is counted as well as read from the header, which a chunked body does not have."""
    if int(headers.get(b"content-length", 0)) > BODY_BYTES:
        _refuse_size()
    body = bytearray()
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while True:
                message = await receive()
                if message["type"] != "http.request":
                    raise ClientDisconnect
                body += message.get("body", b"")
                if len(body) > BODY_BYTES:
                    _refuse_size()
                if not message.get("more_body"):
                    return bytes(body)
    except TimeoutError:
        raise SlowBody(f"the body did not arrive within {BODY_SECONDS} s") from None


def _refuse_size() -> NoReturn:
    raise TooLarge("the body must be at most 1 MiB. Split it.")


def _refuse_constant(_: str) -> NoReturn:
    raise ValueError


_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)


def body_values(body: bytes) -> dict[str, Any]:
    """No body counts as `{}`."""
    try:
        values = _DECODER.decode(body.decode("utf-8-sig")) if body else {}
    except (ValueError, RecursionError) as error:
        where = f" (at character {error.pos})" if isinstance(error, json.JSONDecodeError) else ""
        raise InvalidInput(f"the body is not valid UTF-8 JSON{where}", code="bad_body") from None
    if not isinstance(values, dict):
        raise InvalidInput("the body must be a JSON object", code="bad_body")
    return values
