"""The connections that a client keeps open."""

import httpx

from . import runtime

# Streams and long polls each hold a connection, and must never make a lease's renewal wait for one.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


class AsyncPool:
    """Hands out bare httpx transports, which follow no redirect and take no proxy from the environment."""

    def __init__(self) -> None:
        self._transports: dict[tuple[runtime.Owner, str | None], httpx.AsyncHTTPTransport] = {}

    def transport(self, socket: str | None) -> httpx.AsyncHTTPTransport:
        key = (runtime.owner(), socket)
        if key in self._transports:
            return self._transports[key]
        for other in list(self._transports):
            if runtime.has_ended(other[0]):
                self._transports.pop(other, None)
        return self._transports.setdefault(key, httpx.AsyncHTTPTransport(uds=socket, limits=_LIMITS))

    async def aclose(self) -> None:
        for key in list(self._transports):
            if key[0] == runtime.owner():
                await self._transports.pop(key).aclose()
