"""Reads what the service sends back: JSON, problems, lines and server-sent events."""

import json
from collections.abc import Iterator
from typing import Any

import httpx

from . import errors
from ._settings import Address

_ERRORS = {
    error.code: error
    for error in vars(errors).values()
    if isinstance(error, type) and issubclass(error, errors.StemmaError)
}


def decode_json(data: bytes) -> Any:
    try:
        return json.loads(data)
    except ValueError as error:
        raise errors.StemmaError(f"the answer is not JSON ({error}); is something else at Stemma's URL?") from error


def _problem_error(problem: Any) -> errors.StemmaError:
    error = _ERRORS.get(problem["code"], errors.StemmaError)(problem["detail"])
    error.code, error.status = problem["code"], problem["status"]
    return error


def refusal(address: Address, response: httpx.Response) -> errors.StemmaError:
    """Return the error for an answer that is not a success."""
    try:
        error = _problem_error(response.json())
    except (ValueError, LookupError, TypeError):
        return _foreign_refusal(address, response)
    if error.code == "closed":
        return address.unreachable(str(error), maybe_sent=True)
    retry_after = response.headers.get("Retry-After", "")
    if isinstance(error, errors.BusyError) and retry_after.isdecimal():
        error.retry_after = float(retry_after)
    return error


def _foreign_refusal(address: Address, response: httpx.Response) -> errors.StemmaError:
    """Explain an answer with no problem in it, as from a proxy."""
    status = f"HTTP {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}"
    if response.status_code in (502, 503, 504):
        return address.unreachable(status, maybe_sent=True)
    too_large = response.status_code in (413, 414, 431)
    error = (errors.TooLargeError if too_large else errors.StemmaError)(f"{address.url} answered {status}")
    error.status = response.status_code
    return error


def broken(address: Address, error: httpx.TransportError) -> errors.UnreachableError:
    connected = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
    return address.unreachable(str(error) or type(error).__name__, maybe_sent=connected)


class Lines:
    """Splits a stream at line feeds alone. httpx also splits at characters that a JSON string may hold."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = b"".join([*self._unfinished, lines[0]])
            self._unfinished.clear()
        self._unfinished.append(rest)
        return lines


class Events:
    """Parses one connection's server-sent events as Stemma writes them, with one line of data at most."""

    def __init__(self, last_id: str | None) -> None:
        self.last_id = last_id
        self.ended = False
        """A turn's result has come."""
        self._lines = Lines()
        self._fields: dict[bytes, bytes] = {}

    def feed(self, chunk: bytes) -> Iterator[Any]:
        """Yield the data of each event that the chunk completes, or raise the problem that it tells of."""
        for line in self._lines.feed(chunk):
            if line:
                name, _, value = line.partition(b":")
                self._fields[name] = value.strip()
                continue
            fields, self._fields = self._fields, {}
            if fields.get(b"event") == b"problem":
                raise _problem_error(decode_json(fields[b"data"]))
            self.last_id = fields.get(b"id", b"").decode() or self.last_id
            self.ended |= fields.get(b"event") == b"result"
            if b"data" in fields:
                yield decode_json(fields[b"data"])
