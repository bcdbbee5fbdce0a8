"""Calls your functions, whether or not they are `async`."""

import asyncio
import contextlib
import contextvars
import inspect
import threading
import weakref
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from typing import Any

Done = Callable[[Any, BaseException | None], object]
Jobs = SimpleQueue[Callable[[], None] | None]


class Threads:
    """Runs plain functions for an event loop. An executor's futures and locks would cost more than the call itself."""

    def __init__(self, limit: int, name: str) -> None:
        self._limit = limit
        self._name = name
        self._jobs: Jobs = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._unfinished = 0
        weakref.finalize(self, _end, self._jobs, self._threads)

    def start(self, function: Callable[[], Any], done: Done) -> None:
        """Has the running loop call `done` with what the function returned or raised."""
        if not self._limit:
            raise RuntimeError("This client is closed.")
        if len(self._threads) < min(self._unfinished + 1, self._limit):
            thread = threading.Thread(target=_work, args=(self._jobs,), name=self._name, daemon=True)
            thread.start()
            self._threads.append(thread)
        self._unfinished += 1
        self._jobs.put(partial(self._run, asyncio.get_running_loop(), contextvars.copy_context(), function, done))

    async def call(self, function: Callable[[], Any]) -> Any:
        """Awaits a coroutine function, and runs any other on a thread so that it can block."""
        if inspect.iscoroutinefunction(function):
            return await function()
        ended = asyncio.get_running_loop().create_future()
        self.start(function, lambda *outcome: ended.set_result(outcome))
        # A thread cannot be stopped, and what it finds out is still worth reporting.
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.shield(ended)
        result, error = await asyncio.shield(ended)
        if error is not None:
            raise error
        return await result if inspect.isawaitable(result) else result

    def close(self) -> None:
        """Each thread ends when it has nothing left to do."""
        self._limit = 0
        self._jobs.put(None)

    def _run(
        self, loop: asyncio.AbstractEventLoop, context: contextvars.Context, function: Callable[[], Any], done: Done
    ) -> None:
        try:
            outcome: tuple[Any, BaseException | None] = context.run(function), None
        except BaseException as error:
            outcome = None, error
        # The thread may outlast the loop.
        with contextlib.suppress(RuntimeError):
            loop.call_soon_threadsafe(self._finish, done, *outcome, context=context)

    def _finish(self, done: Done, result: Any, error: BaseException | None) -> None:
        self._unfinished -= 1
        done(result, error)


def _work(jobs: Jobs) -> None:
    while job := jobs.get():
        job()
        del job
    jobs.put(None)


def _end(jobs: Jobs, threads: list[threading.Thread]) -> None:
    """A program that exits waits for the functions that are running, as it would with an executor."""
    jobs.put(None)
    if not threading.main_thread().is_alive():
        for thread in threads:
            thread.join()
