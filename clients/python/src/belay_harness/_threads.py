"""Calls your functions, whether or not they are `async`."""

import asyncio
import contextlib
import contextvars
import inspect
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any


async def invoke(threads: Executor, function: Callable[[], Any]) -> Any:
    """Awaits a coroutine function, and runs any other on a thread so that it can block."""
    if inspect.iscoroutinefunction(function):
        return await function()
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    done = asyncio.Event()

    def wake(_: object) -> None:
        # The thread may outlast the loop.
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(done.set)

    running = threads.submit(context.run, function)
    running.add_done_callback(wake)
    try:
        await done.wait()
    except asyncio.CancelledError:
        # A thread cannot be stopped, and what it finds out is still worth reporting.
        await done.wait()
    result = running.result()
    return await result if inspect.isawaitable(result) else result
