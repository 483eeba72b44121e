"""Turns a method's arguments into a request. Nothing here does I/O, so both clients share it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlencode

from .errors import InvalidError

Arguments = dict[str, Any]


@dataclass(frozen=True)
class Operation:
    """A route, as the OpenAPI document describes it."""

    id: str
    method: str
    path: str
    query: tuple[str, ...] = ()
    headers: Mapping[str, str] = field(default_factory=dict)
    """The header that each of these arguments goes in."""
    body: str | None = None
    """The media type of the request's body."""
    needs_token: bool = True


@dataclass(frozen=True)
class Call:
    """A request that is ready to be sent, any number of times."""

    target: str
    headers: dict[str, str]
    json: bytes | None


def given(arguments: Mapping[str, Any]) -> Arguments:
    """Return the arguments that are not None."""
    return {name: value for name, value in arguments.items() if value is not None}


def build(operation: Operation, path: tuple[str, ...], arguments: Arguments) -> Call:
    """Sort the arguments into headers, query and body. The service refuses any that it does not know."""
    rest = dict(arguments)
    headers = {header: rest.pop(name) for name, header in operation.headers.items() if name in rest}
    for header, value in headers.items():
        if not (value.isascii() and value.isprintable()):
            raise InvalidError(f"the value for {header} has a character that is not printable ASCII")
    if operation.body:
        headers["Content-Type"] = operation.body

    fields = {name.removesuffix("_"): value for name, value in rest.items()}  # as in continue_
    body = None
    if operation.body == "application/json":
        body = encode_json({name: value for name, value in fields.items() if name not in operation.query})
        fields = {name: value for name, value in fields.items() if name in operation.query}
    try:
        target = operation.path.format(*map(_segment, path))
        query = urlencode({name: _query_value(value) for name, value in fields.items()}, doseq=True)
    except UnicodeEncodeError as error:
        raise InvalidError(f"an argument of {operation.id} is not valid Unicode: {error.reason}") from None
    return Call(f"{target}?{query}" if query else target, headers, body)


def encode_json(value: object) -> bytes:
    """Encode as ASCII, which alone can carry half a surrogate pair."""
    try:
        return json.dumps(value, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidError(f"an argument is not JSON: {error}") from error


def _segment(value: str) -> str:
    if not value:
        raise InvalidError("an id or a path is empty")
    # Left as they are, the ids "." and ".." would name another route.
    return value.replace(".", "%2E") if value in (".", "..") else quote(value, safe="")


def _query_value(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value
