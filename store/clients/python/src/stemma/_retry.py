"""Decides which calls may be sent again, and when."""

import random
import time
import uuid

from ._call import Arguments, Operation
from .errors import BusyError, StemmaError, UnreachableError

_FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 1.0

# The field by which the service recognises a repeat.
_KEY_FIELDS = {
    "add-cron-task": "name",
    "append-records": "key",
    "change-items": "key",
    "fork-session": "key",
    "request-approval": "key",
    "splice-session": "key",
}

# A second one of these leaves the store as the first did. A claim that is lost is offered again.
_IDEMPOTENT = {
    "ack-fire",
    "ack-turn",
    "archive-session",
    "cancel-turn",
    "check-tool",
    "claim-fires",
    "decide-approval",
    "end-turn",
    "get-context",
    "open-channel",
    "pause-cron-task",
    "query",
    "renew-fire",
    "renew-turn",
    "resume-cron-task",
    "set-tool-result",
    "unarchive-session",
    "update-session",
}

# A repeat would fail the check that the first attempt passed.
_PRECONDITIONS = {"expect", "expect_native", "expect_session", "if_match", "if_none_match"}

# These wait behind other turns, or work through the whole store.
_UNBOUNDED = {
    "backup",
    "begin-turn",
    "compact",
    "doctor",
    "import",
    "prune",
    "rebuild-search-index",
    "redact",
    "run",
    "snapshot-files",
}


def new_key() -> str:
    return str(uuid.uuid4())


def make_repeatable(operation: Operation, arguments: Arguments) -> bool:
    """Give a write the key that it lacks, and report whether it is then safe to send twice."""
    match operation.id:
        case "append-entries" | "append-channel-entries":
            arguments["entries"] = [{**entry, "key": entry.get("key") or new_key()} for entry in arguments["entries"]]
            return True
        case "begin-turn" | "run":
            # A message's id is unique only in a session or a channel.
            if arguments.get("session_id") or arguments.get("channel"):
                _fill(arguments, "message_id")
            keyed = arguments.get("message_id") or arguments.get("fire_key")
            # A run that is not detached dies with its connection, and a repeat would run its tools again.
            return bool(keyed) and (operation.id == "begin-turn" or "detach" in arguments)
        case "create-session":
            return bool(arguments.get("id"))
        case "change-items" if arguments.get("operation_id"):
            return True
        case name if name in _KEY_FIELDS:
            _fill(arguments, _KEY_FIELDS[name])
            return True
    if operation.method in ("PUT", "DELETE"):
        return _PRECONDITIONS.isdisjoint(arguments)
    return operation.method == "GET" or operation.id in _IDEMPOTENT


def _fill(arguments: Arguments, field: str) -> None:
    arguments[field] = arguments.get(field) or new_key()


def answer_timeout(operation: Operation, arguments: Arguments, timeout: float) -> float | None:
    """Return how long the service may stay silent, or None if there is no telling."""
    if operation.id in _UNBOUNDED and "detach" not in arguments:
        return None
    waits = arguments.get("timeout_seconds" if operation.id == "query" else "wait_seconds", 0)
    return timeout + max(float(waits), 0)


class Retries:
    """The failed attempts of one call. The window opens at the first failure, so a long poll gets all of it."""

    def __init__(self, seconds: float, *, repeatable: bool, waits_if_busy: bool) -> None:
        self._seconds = seconds
        self._repeatable = repeatable
        self._waits_if_busy = waits_if_busy
        self._deadline: float | None = None
        self._pause = _FIRST_PAUSE
        self._maybe_sent = False

    def pause_after(self, error: StemmaError) -> float | None:
        """Return how long to wait before the next attempt, or None to give up. It sets the error's `maybe_sent`."""
        self._maybe_sent |= error.maybe_sent
        error.maybe_sent = self._maybe_sent
        pause = self._pause * random.uniform(0.5, 1)
        match error:
            case BusyError() if self._waits_if_busy:
                pause = max(pause, error.retry_after)
            case UnreachableError() if self._repeatable or not self._maybe_sent:
                pass
            case _:
                return None
        now = time.monotonic()
        if self._deadline is None:
            self._deadline = now + self._seconds
        self._pause = min(self._pause * 2, _LONGEST_PAUSE)
        return min(pause, self._deadline - now) if now < self._deadline else None
