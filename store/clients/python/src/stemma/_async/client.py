"""The client itself."""

import copy
import os
from collections.abc import AsyncGenerator
from typing import Any, Self, Unpack

from .. import types
from .._settings import Settings
from ..errors import TooLargeError
from .api import AsyncAPI
from .caller import AsyncCaller
from .pool import AsyncPool
from .resources import AsyncApprovals, AsyncChannels, AsyncCron, AsyncCursors, AsyncFiles, AsyncSessions
from .turns import AsyncRun, AsyncTurns


class AsyncStemma:
    """A client for `stemma serve`. With no arguments, it finds the service and its token in the home.

    Args:
        url: `http://HOST:PORT` or `unix:PATH`. By default $STEMMA_URL, or else where the home's service last listened.
        token: By default $STEMMA_TOKEN, or else the home's.
        home: By default $STEMMA_HOME, or else ~/.stemma.
        retry_seconds: How long to go on trying while the service is down or busy. 0 makes one attempt.
        timeout: How many seconds the service may stay silent, beyond any wait that a call asks for.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        home: str | os.PathLike[str] | None = None,
        retry_seconds: float = 30,
        timeout: float = 60,
    ) -> None:
        self._bind(AsyncCaller(Settings(url, token, home, retry_seconds, timeout), AsyncPool()))

    def _bind(self, caller: AsyncCaller) -> None:
        self._caller = caller
        self.api = AsyncAPI(caller)
        self.sessions = AsyncSessions(self.api)
        self.channels = AsyncChannels(self.api)
        self.cursors = AsyncCursors(self.api)
        self.approvals = AsyncApprovals(self.api)
        self.cron = AsyncCron(self.api)
        self.files = AsyncFiles(self.api)
        self.turns = AsyncTurns(caller, self.sessions)
        self.feed = self.api.follow_feed

    def with_options(self, *, retry_seconds: float | None = None, timeout: float | None = None) -> Self:
        """Return a client that shares this one's connections, and waits for longer or less long."""
        other = copy.copy(self)
        other._bind(self._caller.with_options(retry_seconds, timeout))
        return other

    async def run(self, prompt: str, **options: Unpack[types.RunOptions]) -> AsyncRun:
        """Have an agent on the server take a turn. It is detached, so it goes on whatever becomes of this process."""
        return AsyncRun(self.api, await self.turns.detach(prompt, **options))

    async def sql(self, sql: str, **options: Unpack[types.QueryOptions]) -> list[dict[str, Any]]:
        """Run one read-only statement, and return its rows by column name. Only `max_rows` may cut them short."""
        result = await self.api.query(sql, **options)
        columns, rows = result["columns"], result["rows"]
        if result["truncated"] and len(rows) != options.get("max_rows"):
            raise TooLargeError(f"the result was cut short at {len(rows)} rows (add a LIMIT, or give max_rows)")
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def search(self, words: str, **options: Unpack[types.SearchOptions]) -> AsyncGenerator[types.SearchHit]:
        """Yield the entries that have all of the words, the best first."""
        options["q"] = words
        return self.api.iter_search(**options)

    async def aclose(self) -> None:
        """Close the connections. A later call opens new ones."""
        await self._caller.pool.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
