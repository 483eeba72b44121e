"""An exception for each class of problem that a host can act on."""


class StemmaError(Exception):
    """A call failed. A code that has no subclass is raised as this class."""

    code = "internal"
    """The problem's class, which is stable."""
    status: int | None = None
    """The HTTP status, if the service answered."""
    maybe_sent = False
    """An attempt at the call went unanswered, and so may have been committed."""


class InvalidError(StemmaError):
    """The request can never succeed."""

    code = "invalid"


class TooLargeError(InvalidError):
    """The request is past a limit."""

    code = "too_large"


class UnauthorizedError(StemmaError):
    """The service does not know the token."""

    code = "unauthorized"


class ForbiddenError(StemmaError):
    """The token does not grant the call."""

    code = "forbidden"


class NotFoundError(StemmaError):
    """Something that the call names does not exist."""

    code = "not_found"


class ConflictError(StemmaError):
    """An id is taken, or an expected value does not hold."""

    code = "conflict"


class LeaseLostError(StemmaError):
    """The lease of a turn or a fire has ended."""

    code = "lease_lost"


class FellBehindError(StemmaError):
    """The feed no longer holds the position. Read the state that you need again, and follow from now."""

    code = "fell_behind"


class PreconditionFailedError(StemmaError):
    """A file is not as `if_match` or `if_none_match` requires."""

    code = "precondition_failed"


class BusyError(StemmaError):
    """A turn holds the session, or the service is overloaded."""

    code = "busy"
    retry_after = 0.0
    """How many seconds the service asks you to wait."""


class DiskFullError(StemmaError):
    """The store's disk is full. Writes work again once there is room."""

    code = "disk_full"


class UnreachableError(StemmaError):
    """The service did not answer. See `maybe_sent` before you repeat a write that has no key."""

    code = "unreachable"
