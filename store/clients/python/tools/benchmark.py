"""Times StemmaSession beside OpenAI's SQLiteSession: adding a turn, and reading the last 50 items.

Each store and size has a database of its own, on disk under $TMPDIR. A round measures all four, in a shuffled order.
"""

import argparse
import asyncio
import random
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from agents import Session, SQLiteSession

from service import Service
from stemma import AsyncStemma
from stemma.openai import StemmaSession

STORES = ("Stemma", "SQLiteSession")
ADD, READ = "Add a turn", "Read the last 50"
TURNS_IN_A_BATCH = 250


def turn(n: int) -> list[Any]:
    """Return a prompt, a tool call, its result and a reply: about 1 KB in all."""
    reply = {"type": "output_text", "text": f"Row {n} is ripe. " + "Pick it early in the day. " * 15, "annotations": []}
    return [
        {"role": "user", "content": f"When do we pick row {n}?"},
        {"type": "function_call", "call_id": f"call_{n}", "name": "ripeness", "arguments": f'{{"row":{n}}}'},
        {"type": "function_call_output", "call_id": f"call_{n}", "output": "starch 4, firmness 7; " * 10},
        {"type": "message", "id": f"msg_{n}", "role": "assistant", "status": "completed", "content": [reply]},
    ]


async def fill(session: Session, size: int) -> None:
    turns = range(size // len(turn(0)))
    for start in turns[::TURNS_IN_A_BATCH]:
        await session.add_items([item for n in turns[start : start + TURNS_IN_A_BATCH] for item in turn(n)])


async def open_store(stack: AsyncExitStack, store: str, size: int, copies: int) -> list[Session]:
    scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    sessions: list[Session] = []
    if store == "Stemma":
        service = stack.enter_context(Service(scratch))
        stemma = await stack.enter_async_context(AsyncStemma(service.url, home=service.home))
        sessions += [StemmaSession(stemma, str(n)) for n in range(copies)]
    else:
        sessions += [SQLiteSession(str(n), scratch / "sessions.db") for n in range(copies)]
    for session in sessions:
        await fill(session, size)
    if store == "Stemma":
        await anext(stemma.search("row"))  # which waits for the search index to catch up
    return sessions


async def measure(sizes: tuple[int, int], rounds: int) -> dict[tuple[str, str, int], float]:
    """Return the median milliseconds for each operation, store and size."""
    samples = defaultdict(list)
    async with AsyncExitStack() as stack:
        # The rounds are spread over enough copies that no session grows by more than a fifth.
        cases = [
            (store, size, await open_store(stack, store, size, copies=-(-rounds * len(turn(0)) * 5 // size)))
            for store in STORES
            for size in sizes
        ]
        order = random.Random(1)
        for n in range(rounds):
            order.shuffle(cases)
            for store, size, sessions in cases:
                session, items = sessions[n % len(sessions)], turn(size + n)
                began = time.perf_counter()
                await session.add_items(items)
                added = time.perf_counter()
                last = await session.get_items(50)
                samples[READ, store, size].append(time.perf_counter() - added)
                samples[ADD, store, size].append(added - began)
                if len(last) != 50 or last[-len(items) :] != items:
                    raise RuntimeError(f"{store} did not return the turn that was added")
    return {case: statistics.median(seconds) * 1000 for case, seconds in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=100_000, help="the size of the long session")
    parser.add_argument("--rounds", type=int, default=200)
    arguments = parser.parse_args()
    if arguments.items <= 100 or arguments.rounds < 1:
        parser.error("--items must be over 100, and --rounds at least 1")
    small, large = 100, arguments.items
    ms = asyncio.run(measure((small, large), arguments.rounds))

    print(f"| Median of {arguments.rounds} | Items | Stemma, ms | SQLiteSession, ms | Ratio to the peer |")
    print("|---|---|---|---|---|")
    for operation in (ADD, READ):
        for size in (small, large):
            ours, peer = (ms[operation, store, size] for store in STORES)
            print(f"| {operation} | {size:,} | {ours:.2f} | {peer:.2f} | {ours / peer:.2f} |")
    print()
    for operation in (ADD, READ):
        ours, peer = (ms[operation, store, large] / ms[operation, store, small] for store in STORES)
        print(f"{operation}, {large:,} items against {small}: Stemma {ours:.2f}x (at most 1.5x), the peer {peer:.2f}x")


if __name__ == "__main__":
    main()
