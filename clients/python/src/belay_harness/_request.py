"""A request from the server, until it is answered."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from ._errors import log_failure, to_wire
from ._threads import Threads
from ._values import Json


class Job(NamedTuple):
    """What answers a request: a function of yours, `async` or not, and what makes its result the answer."""

    function: Callable[[], Any]
    convert: Callable[[Any], Any] = lambda result: result


class Request:
    """A plain function answers it without a task, which would cost three more turns of the event loop."""

    def __init__(self, method: str, params: Json, respond: Callable[[Json], None]) -> None:
        self.method = method
        self.params = params
        self.cancelled = threading.Event()
        self.on_end: list[Callable[[], object]] = []
        self._respond = respond
        self._task: asyncio.Task[None] | None = None

    def start(self, job: Job, threads: Threads) -> None:
        self._convert = job.convert
        if inspect.iscoroutinefunction(job.function):
            self._start_task(job.function)
        else:
            threads.start(job.function, self._returned)

    def cancel(self) -> None:
        """A thread cannot be stopped, and what it finds out is still worth reporting."""
        self.cancelled.set()
        if self._task:
            # A task that is cancelled before its first step would never answer.
            self._task.get_loop().call_soon(self._task.cancel)

    def ended(self) -> "asyncio.Future[None]":
        future = asyncio.get_running_loop().create_future()
        self.on_end.append(lambda: None if future.done() else future.set_result(None))
        return future

    def fail(self, error: BaseException) -> None:
        log_failure(f"{self.method} {self.params.get('name') or self.params.get('hook') or ''}".strip(), error)
        # If the whole loop is being cancelled, stdin closes first, and the call stays open for the next server.
        asyncio.get_running_loop().call_soon(self._respond, {"error": to_wire(error)})
        self._end()

    def _returned(self, result: Any, error: BaseException | None) -> None:
        if error is not None:
            self.fail(error)
        elif inspect.isawaitable(result):
            self._start_task(lambda: result)
        else:
            self._succeed(result)

    def _start_task(self, function: Callable[[], Awaitable[Any]]) -> None:
        self._task = asyncio.create_task(self._await(function))
        # A loop that shuts down may cancel it before its first step.
        self._task.add_done_callback(lambda _: self._end())

    async def _await(self, function: Callable[[], Awaitable[Any]]) -> None:
        try:
            result = await function()
        except GeneratorExit:
            raise
        except BaseException as error:
            self.fail(error)
        else:
            self._succeed(result)

    def _succeed(self, result: Any) -> None:
        try:
            self._respond({"result": self._convert(result)})
        except Exception as error:
            self.fail(error)
        else:
            self._end()

    def _end(self) -> None:
        for listener in self.on_end:
            listener()
        self.on_end.clear()
