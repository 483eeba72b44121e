"""What the client needs of threads. The asyncio client has the same names."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread
from time import sleep

__all__ = ["Event", "Owner", "has_ended", "in_background", "owner", "sleep", "wait"]

Owner = int


def owner() -> Owner:
    """Return what a connection opened now belongs to: a forked child must not use its parent's."""
    return os.getpid()


def has_ended(pid: Owner) -> bool:
    return pid != os.getpid()


def wait(event: Event, seconds: float) -> bool:
    """Wait for an event, and report whether it is set."""
    return event.wait(seconds)


@contextmanager
def in_background(work: Callable[[Event], None]) -> Iterator[None]:
    """Run work beside the block. Its argument is set when the block ends."""
    done = Event()
    thread = Thread(target=work, args=(done,), name="stemma", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
