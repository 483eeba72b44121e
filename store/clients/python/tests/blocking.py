"""Lets a test call an asyncio object as if it were a blocking one."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any


class Blocking:
    """Runs the event loop for each call, iteration and `with`, and wraps what comes back in the same way."""

    def __init__(self, target: Any, runner: asyncio.Runner) -> None:
        self._target = target
        self._runner = runner

    def _settle(self, value: Any) -> Any:
        if inspect.isawaitable(value):
            value = self._runner.run(_awaited(value))
        plain = value is None or isinstance(value, str | bytes | int | float | list | dict)
        return value if plain else Blocking(value, self._runner)

    def __getattr__(self, name: str) -> Any:
        return self._settle(getattr(self._target, name))

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._settle(self._target(*arguments, **options))

    def __iter__(self) -> Iterator[Any]:
        return self._settle(aiter(self._target))

    def __next__(self) -> Any:
        item = self._settle(_next(self._target))
        if item is None:
            raise StopIteration
        return item

    def __enter__(self) -> Any:
        return self._settle(self._target.__aenter__())

    def __exit__(self, *exception: object) -> Any:
        return self._settle(self._target.__aexit__(*exception))


async def _next(iterator: AsyncIterator[Any]) -> Any:
    return await anext(iterator, None)


async def _awaited(value: Awaitable[Any]) -> Any:
    return await value
