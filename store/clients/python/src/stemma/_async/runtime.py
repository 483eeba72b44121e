"""What the client needs of asyncio. The blocking client has the same names, on threads."""

import asyncio
from asyncio import Event, sleep
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress

__all__ = ["Event", "Owner", "has_ended", "in_background", "owner", "sleep", "wait"]

Owner = asyncio.AbstractEventLoop


def owner() -> Owner:
    """Return what a connection opened now belongs to: no other event loop can use it."""
    return asyncio.get_running_loop()


def has_ended(loop: Owner) -> bool:
    return loop.is_closed()


async def wait(event: Event, seconds: float) -> bool:
    """Wait for an event, and report whether it is set."""
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()


@asynccontextmanager
async def in_background(work: Callable[[Event], Coroutine[None, None, None]]) -> AsyncIterator[None]:
    """Run work beside the block. Its argument is set when the block ends."""
    done = Event()
    task = asyncio.create_task(work(done))
    try:
        yield
    finally:
        done.set()
        await task
