"""Calls your functions, whether or not they are `async`."""

import asyncio
import contextvars
import inspect
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any


async def invoke(threads: Executor, function: Callable[[], Any]) -> Any:
    """Awaits a coroutine function, and runs any other on a thread so that it can block."""
    if inspect.iscoroutinefunction(function):
        return await function()
    running = asyncio.get_running_loop().run_in_executor(threads, contextvars.copy_context().run, _guard, function)
    try:
        result = await asyncio.shield(running)
    except asyncio.CancelledError:
        # A thread cannot be stopped, and what it finds out is still worth reporting.
        result = await running
    if isinstance(result, _Raised):
        raise result.error
    return await result if inspect.isawaitable(result) else result


class _Raised:
    def __init__(self, error: BaseException) -> None:
        self.error = error


def _guard(function: Callable[[], Any]) -> Any:
    """A future cannot carry every exception: one that is given StopIteration never settles."""
    try:
        return function()
    except BaseException as error:
        return _Raised(error)
