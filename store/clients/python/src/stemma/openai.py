"""A `Session` for the OpenAI Agents SDK. It does not import the SDK."""

import asyncio
from typing import TYPE_CHECKING, Any, Literal

from . import AsyncStemma, NotFoundError, Stemma, types

if TYPE_CHECKING:
    from agents import SessionSettings, TResponseInputItem

__all__ = ["StemmaSession"]


class StemmaSession:
    """Keeps an agent's items as the entries of the Stemma session with this id, which the first write creates.

    Pass it to `Runner.run` as `session`. Each write is one commit and has a key, so it is retried while the service
    restarts. Popping and clearing only move the session's head: the entries stay in its tree.
    """

    def __init__(
        self, stemma: AsyncStemma | Stemma, session_id: str, *, session_settings: "SessionSettings | None" = None
    ) -> None:
        self._stemma = stemma
        self.session_id = session_id
        self.session_settings = session_settings

    async def get_items(self, limit: int | None = None) -> "list[TResponseInputItem]":
        """Return the newest `limit` items, oldest first. As in `SQLiteSession`, a negative limit is no limit."""
        if limit is None and self.session_settings is not None:
            limit = self.session_settings.limit
        if limit == 0:
            return []
        last = limit if limit is not None and limit > 0 else None
        try:
            items = await self._list(last)
        except NotFoundError:
            return []
        return items[-last:] if last else items  # another writer may have added some between two pages

    async def add_items(self, items: "list[TResponseInputItem]") -> None:
        if items:
            await self._change("add", items)

    async def pop_item(self) -> "TResponseInputItem | None":
        changed = await self._change("pop")
        popped: TResponseInputItem | None = changed.get("popped")
        return popped

    async def clear_session(self) -> None:
        await self._change("clear")

    async def _list(self, last: int | None) -> list[Any]:
        if isinstance(self._stemma, Stemma):
            return await asyncio.to_thread(list, self._stemma.api.iter_items(self.session_id, last=last))
        return [item async for item in self._stemma.api.iter_items(self.session_id, last=last)]

    async def _change(self, action: Literal["add", "pop", "clear"], items: list[Any] | None = None) -> types.ItemChange:
        if isinstance(self._stemma, Stemma):
            return await asyncio.to_thread(self._stemma.api.change_items, self.session_id, action, items=items)
        return await self._stemma.api.change_items(self.session_id, action, items=items)
