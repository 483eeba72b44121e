"""Sends calls, and sends them again while that is safe."""

import dataclasses
import io
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import IO, Any

import httpx

from .. import _answer, _call, _retry
from .._call import Call, Operation
from .._settings import Address, Settings
from ..errors import NotFoundError, StemmaError, TooLargeError, UnreachableError
from . import runtime
from .pool import AsyncPool

_CHUNK_BYTES = 256 << 10
_RECONNECT_PAUSE = 0.05


@dataclasses.dataclass(frozen=True)
class _Answer:
    """As a context manager, it closes the response, and names the service if reading fails."""

    address: Address
    response: httpx.Response

    async def __aenter__(self) -> httpx.Response:
        return self.response

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        await self.response.aclose()
        if isinstance(error, httpx.TransportError):
            raise _answer.broken(self.address, error) from error


@dataclasses.dataclass(frozen=True)
class AsyncCaller:
    """Has a method for each kind of answer. Each takes the values in the route's path, and then the other arguments."""

    settings: Settings
    pool: AsyncPool

    def with_options(self, retry_seconds: float | None, timeout: float | None) -> "AsyncCaller":
        changes = _call.given({"retry_seconds": retry_seconds, "timeout": timeout})
        return AsyncCaller(dataclasses.replace(self.settings, **changes), self.pool)

    async def json(
        self,
        operation: Operation,
        path: tuple[str, ...],
        arguments: Mapping[str, Any],
        content: bytes | IO[bytes] | None = None,
    ) -> Any:
        try:
            answer = await self._send(operation, path, arguments, content=content)
        except NotFoundError as error:
            if operation.method == "DELETE" and error.maybe_sent:
                return None  # the attempt that went unanswered deleted it
            raise
        return None if answer.response.status_code == 204 else _answer.decode_json(answer.response.content)

    async def pages(
        self, operation: Operation, path: tuple[str, ...], arguments: Mapping[str, Any], field: str
    ) -> AsyncGenerator[Any]:
        while True:
            page = await self.json(operation, path, arguments)
            for item in page[field]:
                yield item
            if not page.get("next"):
                return
            arguments = {**arguments, "page": page["next"]}

    # None of these three is built on another. asyncio closes the generators that a program has left open all at once,
    # and logs an error if one is closing the next.

    async def chunks(
        self, operation: Operation, path: tuple[str, ...], arguments: Mapping[str, Any]
    ) -> AsyncGenerator[bytes]:
        async with await self._send(operation, path, arguments, stream=True) as response:
            async for chunk in response.aiter_bytes():
                yield chunk

    async def lines(
        self, operation: Operation, path: tuple[str, ...], arguments: Mapping[str, Any]
    ) -> AsyncGenerator[Any]:
        lines = _answer.Lines()
        async with await self._send(operation, path, arguments, stream=True) as response:
            async for chunk in response.aiter_bytes():
                for line in lines.feed(chunk):
                    yield _answer.decode_json(line)

    async def events(
        self, operation: Operation, path: tuple[str, ...], arguments: Mapping[str, Any]
    ) -> AsyncGenerator[Any]:
        """Yield server-sent events up to a result. A route that takes Last-Event-ID is resumed where it broke off."""
        events = _answer.Events(arguments.get("last_event_id"))
        while True:
            answer = await self._send(operation, path, {**arguments, "last_event_id": events.last_id}, stream=True)
            try:
                async with answer as response:
                    async for chunk in response.aiter_bytes():
                        for event in events.feed(chunk):
                            yield event
                        if events.ended:
                            return
                if response.status_code == 204:  # which says that the result was sent before
                    return
                raise answer.address.unreachable("it ended the stream early", maybe_sent=True)
            except UnreachableError:
                if "last_event_id" not in operation.headers or not self.settings.retry_seconds:
                    raise
            events = _answer.Events(events.last_id)
            await runtime.sleep(_RECONNECT_PAUSE)

    async def _send(
        self,
        operation: Operation,
        path: tuple[str, ...],
        arguments: Mapping[str, Any],
        *,
        content: bytes | IO[bytes] | None = None,
        stream: bool = False,
    ) -> _Answer:
        """Return the first answer that is a success. Unless it is a stream, its body has been read."""
        arguments = _call.given(arguments)
        retries = _retry.Retries(
            self.settings.retry_seconds,
            repeatable=_retry.make_repeatable(operation, arguments),
            waits_if_busy=not arguments.get("no_wait"),
        )
        call = _call.build(operation, path, arguments)
        timeout = httpx.Timeout(
            self.settings.timeout, read=_retry.answer_timeout(operation, arguments, self.settings.timeout)
        )
        body = _body(call.json if content is None else content)
        while True:
            try:
                address = self.settings.locate()
                if operation.needs_token and not address.token:
                    file = self.settings.home_dir() / "token"
                    raise address.unreachable(f"there is no token in {file} or STEMMA_TOKEN")
                return await self._attempt(address, _request(address, operation.method, call, body, timeout), stream)
            except StemmaError as error:
                pause = retries.pause_after(error)
                if pause is None:
                    raise
            await runtime.sleep(pause)

    async def _attempt(self, address: Address, request: httpx.Request, stream: bool) -> _Answer:
        try:
            response = await self.pool.transport(address.socket).handle_async_request(request)
        except httpx.TransportError as error:
            raise _answer.broken(address, error) from error
        answer = _Answer(address, response)
        if not (stream and response.is_success):
            async with answer:
                await response.aread()
        if not response.is_success:
            raise _answer.refusal(address, response)
        return answer


class _Upload:
    """A file as a request's body. Each attempt reads it from where the caller left it."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._start = file.tell()
        self.size = file.seek(0, io.SEEK_END) - self._start

    async def __aiter__(self) -> AsyncIterator[bytes]:
        self._file.seek(self._start)
        for sent in range(0, self.size, _CHUNK_BYTES):
            yield self._file.read(min(_CHUNK_BYTES, self.size - sent))


def _body(content: bytes | IO[bytes] | None) -> bytes | _Upload | None:
    if content is None or isinstance(content, bytes):
        return content
    if not hasattr(content, "read") or isinstance(content, io.TextIOBase):
        raise TypeError(f"content must be bytes or a file opened in binary mode, not {type(content).__name__}")
    return _Upload(content) if content.seekable() else content.read()


def _request(
    address: Address, method: str, call: Call, body: bytes | _Upload | None, timeout: httpx.Timeout
) -> httpx.Request:
    headers = dict(call.headers)
    if address.token:
        headers["Authorization"] = f"Bearer {address.token}"
    if isinstance(body, _Upload):
        headers["Content-Length"] = str(body.size)
    try:
        url = httpx.URL(address.base + call.target)
    except httpx.InvalidURL as error:  # all of it is escaped, so only its length can be wrong
        raise TooLargeError(f"an id or a filter is too long: {error}") from error
    return httpx.Request(method, url, headers=headers, content=body, extensions={"timeout": timeout.as_dict()})
