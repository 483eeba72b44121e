"""Turns: those that the host takes itself, and those that the server runs."""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, Unpack

from .. import types
from ..errors import InvalidError, LeaseLostError, StemmaError, UnreachableError
from . import runtime
from .api import AsyncAPI
from .caller import AsyncCaller
from .resources import LONG_POLL_SECONDS, AsyncApprovals, AsyncSessions

_DEFAULT_LEASE_SECONDS = 60
# A renewal is how a host hears of a cancellation, and it has 15 seconds to end the turn.
_LONGEST_RENEWAL_GAP = 5
_REDELIVERY_PAUSE = 1
_MAX_ERROR_LENGTH = 4096


class AsyncTurn:
    """A turn that this host takes, from `turns.take`."""

    def __init__(self, caller: AsyncCaller, begun: types.BegunTurn) -> None:
        self._caller = caller
        self._api = AsyncAPI(caller)
        self.id = begun["id"]
        self.session_id = begun["session_id"]
        self.begun = begun
        """What beginning the turn said, such as `delivery` and `prompt_id`."""
        self.held = "token" in begun
        """The turn is yours to answer. It is not if the message was answered before, or once you have ended it."""
        self.reply = begun.get("reply", "")
        """The stored answer, once there is one."""
        self.stopped = runtime.Event()
        """Set when the turn has been cancelled or has lost its lease. Stop the agent then."""

    @property
    def token(self) -> str:
        """The token that the turn's writes need."""
        if "token" not in self.begun:
            raise LeaseLostError(f"turn {self.id} is already {self.begun['delivery']} (check `held` before you answer)")
        return self.begun["token"]

    async def append(
        self, entries: Sequence[types.NewEntry], **options: Unpack[types.AppendEntriesOptions]
    ) -> types.AppendResult:
        """Add entries to the turn's session."""
        options["token"] = self.token
        return await self._api.append_entries(self.session_id, entries, **options)

    async def ask(self, tool: str, **options: Unpack[types.RequestApprovalOptions]) -> types.Approval:
        """Ask a person about a tool call, and wait. Run the tool only if the state is `allowed`."""
        approvals = AsyncApprovals(self._api)
        asked = await approvals.request(token=self.token, tool=tool, **options)
        return await approvals.wait(asked["id"])

    async def end(self, **options: Unpack[types.EndTurnOptions]) -> types.Turn:
        """End the turn now, to give it a reply, usage or a class of failure."""
        ended = await self._api.end_turn(self.token, **options)
        self.held, self.reply = False, ended.get("reply", "")
        return ended

    async def _renew(self, lease: float, done: runtime.Event) -> None:
        gap = min(lease / 8, _LONGEST_RENEWAL_GAP)
        api = AsyncAPI(
            self._caller.with_options(retry_seconds=0, timeout=min(lease / 2, self._caller.settings.timeout))
        )
        expires = time.monotonic() + lease
        while not await runtime.wait(done, gap) and self.held:
            asked = time.monotonic()
            try:
                turn = await api.renew_turn(self.token)
            except StemmaError as error:
                stop = isinstance(error, LeaseLostError) or time.monotonic() >= expires
            else:
                stop, expires = "cancelled_at" in turn, asked + lease
            if stop and self.held:
                self.stopped.set()

    async def _fail(self, error: BaseException) -> None:
        text = f"{type(error).__name__}: {error}"[:_MAX_ERROR_LENGTH].encode(errors="replace").decode()
        failed = isinstance(error, Exception) and not self.stopped.is_set()
        try:
            await self.end(outcome="failed" if failed else "interrupted", error=text)
        except StemmaError as ending:
            error.add_note(f"Stemma could not record that turn {self.id} failed: {ending}")


class AsyncRun:
    """A turn that the server runs, from `run`.

    Iterating yields its events, each once. The last is its result, which is then acknowledged.
    """

    def __init__(self, api: AsyncAPI, queued: types.QueuedTurn) -> None:
        self._api = api
        self._position: str | None = None
        self._result: types.RunResult | None = None
        self.turn_id = queued["turn_id"]
        self.session_id = queued["session_id"]
        self.delivery = queued["delivery"]

    async def __aiter__(self) -> AsyncIterator[types.RunStep | types.RunResult]:
        async for event in self._api.watch_turn(self.turn_id, after=self._position):
            self._position = event.get("position", self._position)
            if event["type"] == "result":
                self._result = event
                with suppress(StemmaError):  # it then stays in `undelivered`, which loses nothing
                    await self._api.ack_turn(self.turn_id)
            yield event

    async def result(self) -> types.RunResult:
        """Wait for the turn to end. A turn that failed is a result too: see its `outcome`."""
        while self._result is None:
            async for _ in self:
                pass
        return self._result

    async def cancel(self, **options: Unpack[types.CancelTurnOptions]) -> types.Turn:
        """Stop the turn, and keep what it has said."""
        return await self._api.cancel_turn(self.turn_id, **options)


class AsyncTurns:
    """User messages, and the work on them."""

    def __init__(self, caller: AsyncCaller, sessions: AsyncSessions) -> None:
        self._caller = caller
        self._sessions = sessions
        self._api = api = AsyncAPI(caller)
        self.get = api.get_turn
        self.list = api.iter_turns
        self.watch = api.watch_turn
        self.cancel = api.cancel_turn
        self.cancel_all = api.cancel_turns
        self.ack = api.ack_turn

    @asynccontextmanager
    async def take(self, prompt: str, **options: Unpack[types.BeginTurnOptions]) -> AsyncIterator[AsyncTurn]:
        """Record a prompt, and hold its session until the block ends. An exception ends the turn as failed.

        If the message has been answered before, the turn is not `held`, and has that `reply`.
        """
        if options.get("wait_if_running") is None and not options.get("no_wait"):
            options["wait_if_running"] = True  # the attempt that is running may be this host's, from before a crash
        async with self._session_for(options) as session_id:
            options["session_id"] = session_id
            turn = AsyncTurn(self._caller, await self._api.begin_turn(prompt, **options))
        if not turn.held:
            yield turn
            return
        lease = options.get("lease_seconds") or _DEFAULT_LEASE_SECONDS
        async with runtime.in_background(lambda done: turn._renew(lease, done)):
            try:
                yield turn
            except BaseException as error:
                if turn.held:
                    await turn._fail(error)
                raise
            if turn.held:
                await turn.end(outcome="interrupted" if turn.stopped.is_set() else None)

    async def detach(self, prompt: str, **options: Unpack[types.RunOptions]) -> types.QueuedTurn:
        """Queue a turn for an agent on the server. Its result waits in `undelivered`."""
        async with self._session_for(options) as session_id:
            options["session_id"] = session_id
            return await self._api.run_detached(prompt, **options)

    async def undelivered(
        self, *, scope: str | None = None, channel: str | None = None, session_id: str | None = None
    ) -> AsyncGenerator[types.Turn]:
        """Yield the results of detached turns as they come, without end. One that you do not `ack` comes again."""
        offered: set[str] = set()
        while True:
            before, offered = offered, set()
            async for turn in self._api.iter_waiting_turns(
                undelivered=True, scope=scope, channel=channel, session_id=session_id, wait_seconds=LONG_POLL_SECONDS
            ):
                offered.add(turn["id"])
                yield turn
            if offered & before:
                await runtime.sleep(_REDELIVERY_PAUSE)

    @asynccontextmanager
    async def _session_for(self, options: Mapping[str, Any]) -> AsyncIterator[str | None]:
        """Make the session of a turn that names none, since a message can have a key only in a session or a channel."""
        if any(options.get(name) for name in ("session_id", "channel", "continue_", "continue_in", "fire_key")):
            yield options.get("session_id")
            return
        if options.get("message_id"):
            raise InvalidError("a message_id needs a session or a channel to be unique in")
        session = await self._sessions.create(**options.get("session") or {})
        try:
            yield session["id"]
        except StemmaError as error:
            if not error.maybe_sent and not isinstance(error, UnreachableError):
                with suppress(StemmaError):
                    await self._sessions.delete(session["id"])
            raise
