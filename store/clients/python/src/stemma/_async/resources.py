"""What a host does daily, by noun. Most are the routes themselves under shorter names."""

from datetime import UTC, datetime
from typing import Literal, Unpack

from .. import types
from .._retry import new_key
from ..errors import ConflictError
from .api import AsyncAPI

LONG_POLL_SECONDS = 60


class AsyncSessions:
    """Conversations and their histories."""

    def __init__(self, api: AsyncAPI) -> None:
        self._api = api
        self.get = api.get_session
        self.list = api.iter_sessions
        self.update = api.update_session
        self.delete = api.delete_session
        self.archive = api.archive_session
        self.unarchive = api.unarchive_session
        self.clear = api.clear_session
        self.fork = api.fork_session
        self.lineage = api.get_lineage
        self.append = api.append_entries
        self.history = api.iter_entries
        self.rewind = api.rewind_session
        self.splice = api.splice_session
        self.context = api.get_context

    async def create(self, **options: Unpack[types.CreateSessionOptions]) -> types.Session:
        """Create a session with no history. Its id is a new UUID by default, and one that is taken is a conflict."""
        options["id"] = session_id = options.get("id") or new_key()
        began = datetime.now(UTC)
        try:
            return await self._api.create_session(**options)
        except ConflictError as error:
            if not error.maybe_sent:
                raise
            session = await self.get(session_id)
            if datetime.fromisoformat(session["created_at"]) < began:
                raise  # it is older than the attempt that went unanswered
            return session


class AsyncChannels:
    """Chat channels, each of which points at a session."""

    def __init__(self, api: AsyncAPI) -> None:
        self.open = api.open_channel
        self.get = api.get_channel
        self.list = api.iter_channels
        self.set = api.set_channel
        self.reset = api.reset_channel
        self.close = api.close_channel
        self.append = api.append_channel_entries
        self.history = api.iter_channel_entries
        self.rewind = api.rewind_channel


class AsyncCursors:
    """Each scope's place in its chat service's feed."""

    def __init__(self, api: AsyncAPI) -> None:
        self.get = api.get_cursor
        self.set = api.set_cursor


class AsyncApprovals:
    """Tool calls that wait for a person."""

    def __init__(self, api: AsyncAPI) -> None:
        self._api = api
        self.get = api.get_approval
        self.list = api.iter_approvals
        self.request = api.request_approval

    async def wait(self, id: str, /) -> types.Approval:
        """Return an approval once it is no longer pending."""
        while True:
            approval = await self.get(id, wait_seconds=LONG_POLL_SECONDS)
            if approval["state"] != "pending":
                return approval

    async def allow(self, id: str, /, **options: Unpack[types.DecideApprovalOptions]) -> types.Approval:
        """Let the call run. The first answer wins, and a later one is a conflict."""
        return await self._decide(id, "allow", options)

    async def deny(self, id: str, /, **options: Unpack[types.DecideApprovalOptions]) -> types.Approval:
        """Refuse the call, with a reason for the model. The first answer wins, and a later one is a conflict."""
        return await self._decide(id, "deny", options)

    async def _decide(
        self, id: str, decision: Literal["allow", "deny"], options: types.DecideApprovalOptions
    ) -> types.Approval:
        try:
            return await self._api.decide_approval(id, decision, **options)
        except ConflictError as error:
            if not error.maybe_sent:
                raise
            approval = await self.get(id)
            if approval["state"] != {"allow": "allowed", "deny": "denied"}[decision]:
                raise
            return approval


class AsyncCron:
    """Prompts on a schedule, and their fires."""

    def __init__(self, api: AsyncAPI) -> None:
        self._api = api
        self.add = api.add_cron_task
        self.get = api.get_cron_task
        self.list = api.iter_cron_tasks
        self.pause = api.pause_cron_task
        self.resume = api.resume_cron_task
        self.delete = api.delete_cron_task
        self.renew = api.renew_fire
        self.ack = api.ack_fire

    async def claim(self, **options: Unpack[types.ClaimFiresOptions]) -> list[types.ClaimedFire]:
        """Lease the fires that are due. One that you do not `ack` is offered again, with the same key."""
        claimed = await self._api.claim_fires(**options)
        return claimed["fires"]


class AsyncFiles:
    """A session's files."""

    def __init__(self, api: AsyncAPI) -> None:
        self.list = api.iter_files
        self.put = api.put_file
        self.stream = api.get_file
        self.delete = api.delete_file

    async def get(self, id: str, path: str, /, **options: Unpack[types.GetFileOptions]) -> bytes:
        """Return a file's content. For one that is large, use `stream`."""
        return b"".join([chunk async for chunk in self.stream(id, path, **options)])
