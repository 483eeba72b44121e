"""A client for Stemma, the session store for programs that host AI agents.

`Stemma` blocks, and `AsyncStemma` is the same for asyncio. Results are the API's JSON, typed in `stemma.types`.
`stemma.claude` and `stemma.openai` have the stores for those agent SDKs.
"""

from ._async.client import AsyncStemma
from ._async.turns import AsyncRun, AsyncTurn
from ._sync.client import Stemma
from ._sync.turns import Run, Turn
from .errors import (
    BusyError,
    ConflictError,
    DiskFullError,
    FellBehindError,
    ForbiddenError,
    InvalidError,
    LeaseLostError,
    NotFoundError,
    PreconditionFailedError,
    StemmaError,
    TooLargeError,
    UnauthorizedError,
    UnreachableError,
)

__all__ = [
    "AsyncRun",
    "AsyncStemma",
    "AsyncTurn",
    "BusyError",
    "ConflictError",
    "DiskFullError",
    "FellBehindError",
    "ForbiddenError",
    "InvalidError",
    "LeaseLostError",
    "NotFoundError",
    "PreconditionFailedError",
    "Run",
    "Stemma",
    "StemmaError",
    "TooLargeError",
    "Turn",
    "UnauthorizedError",
    "UnreachableError",
]
