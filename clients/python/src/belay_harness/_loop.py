"""Runs asynchronous calls for code without asyncio, on a thread that holds an event loop."""

import asyncio
import contextlib
import functools
import inspect
import os
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, TypeVar

from typing_extensions import Self

from ._client import AsyncBelay
from ._errors import ServerError

P = ParamSpec("P")
R = TypeVar("R")
Wrapper = TypeVar("Wrapper")


class Loop:
    """An event loop on a thread, which ends its server when nothing refers to it any more or the program exits."""

    def __init__(self, belay: AsyncBelay) -> None:
        self._loop = asyncio.new_event_loop()
        self._pid = os.getpid()
        self._thread = threading.Thread(target=_serve, args=(self._loop, belay), name="belay-loop", daemon=True)
        self._thread.start()
        self.close = weakref.finalize(self, _stop, self._loop, self._thread, self._pid)

    def call(self, function: Callable[[], R]) -> R:
        async def work() -> R:
            return function()

        return self.run(work)

    def run(self, call: Callable[[], Coroutine[Any, Any, R]]) -> R:
        if threading.current_thread() is self._thread:
            raise RuntimeError("An async tool or hook cannot make a blocking call. Make it a plain function.")
        if not self.close.alive or os.getpid() != self._pid:
            raise ServerError("closed", "This client is closed, or belongs to the parent process.")
        future = asyncio.run_coroutine_threadsafe(call(), self._loop)
        try:
            return future.result()
        finally:
            # After Ctrl-C this ends the wait. The run goes on.
            future.cancel()


def _serve(loop: asyncio.AbstractEventLoop, belay: AsyncBelay) -> None:
    with contextlib.closing(loop):
        loop.run_forever()
        loop.run_until_complete(belay.close())
        # Calls from other threads hear that the server has gone. Then a tool's thread is no longer waited for.
        for _ in range(2):
            if tasks := asyncio.all_tasks(loop):
                loop.run_until_complete(asyncio.wait(tasks, timeout=1))
            for task in tasks:
                task.cancel()


def _stop(loop: asyncio.AbstractEventLoop, thread: threading.Thread, pid: int) -> None:
    if os.getpid() == pid:
        loop.call_soon_threadsafe(loop.stop)
        if threading.current_thread() is not thread:
            thread.join()


class Twin:
    """The blocking form of an asynchronous object."""

    _twin: Any

    def __init__(self, loop: Loop, twin: object) -> None:
        self._loop = loop
        self._twin = twin


class Closing(Twin):
    """One that is closed at the end of its `with` block."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def blocking(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]) -> Callable[Concatenate[Any, P], R]:
    @functools.wraps(method)
    def call(self: Twin, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._loop.run(lambda: method(self._twin, *args, **kwargs))

    return call


def giving(
    wrap: Callable[[Loop, Any], Wrapper], method: Callable[Concatenate[Any, P], object]
) -> Callable[Concatenate[Any, P], Wrapper]:
    """The blocking form of a method, `async` or not, whose result has a blocking form too."""

    @functools.wraps(method)
    def call(self: Twin, /, *args: P.args, **kwargs: P.kwargs) -> Wrapper:
        run: Any = self._loop.run if inspect.iscoroutinefunction(method) else self._loop.call
        return wrap(self._loop, run(lambda: method(self._twin, *args, **kwargs)))

    return call
