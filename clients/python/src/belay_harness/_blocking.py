"""The same API without asyncio. Each call runs its asynchronous twin on a thread that holds an event loop."""

import asyncio
import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from typing_extensions import Self, Unpack

from ._client import AsyncBelay, OpenOptions, ServerOptions
from ._errors import ServerError
from ._events import AsyncEvents, AsyncRun, AsyncWatch, Event
from ._lane import AsyncLane
from ._options import Input, RunOptions
from ._outcome import Outcome, Output
from ._output import OutputSchema
from ._session import AsyncSession

P = ParamSpec("P")
R = TypeVar("R")


class _Loop:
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


class _Twin:
    _twin: Any

    def __init__(self, loop: _Loop, twin: object) -> None:
        self._loop = loop
        self._twin = twin


def _blocking(method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]) -> Callable[Concatenate[Any, P], R]:
    @functools.wraps(method)
    def call(self: _Twin, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._loop.run(lambda: method(self._twin, *args, **kwargs))

    return call


class Events(_Twin):
    """Events in order. It ends when it or its session is closed, and raises `ServerError` if the server goes."""

    _twin: AsyncEvents

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Event:
        if self._twin._must_wait:
            self._loop.run(self._twin._wait)
        return self._twin._take(StopIteration)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Takes no more events. Those that have arrived can still be read."""
        if not self._twin._is_ended:
            self._loop.run(self._twin.close)


class Watch(Events):
    """A lane's `snapshot`, and then every later event of that lane, with no gap and no overlap."""

    def __init__(self, loop: _Loop, twin: AsyncWatch) -> None:
        super().__init__(loop, twin)
        self.snapshot = twin.snapshot


class Run(Events, Generic[Output]):
    """The events of a run and its subagents. The run goes on whether or not they are read."""

    _twin: AsyncRun[Output]

    def outcome(self) -> Outcome[Output]:
        """Waits for the run to end or suspend."""
        return self._twin._result.result() if self._twin._result.done() else self._loop.run(self._twin.outcome)


class Lane(_Twin):
    """A place in a session's tree where work happens, one operation at a time. Any thread may call it."""

    _twin: AsyncLane

    def __init__(self, loop: _Loop, twin: AsyncLane) -> None:
        super().__init__(loop, twin)
        self.name = twin.name

    prompt = _blocking(AsyncLane.prompt)
    skill = _blocking(AsyncLane.skill)
    prompt_from_template = _blocking(AsyncLane.prompt_from_template)
    resume = _blocking(AsyncLane.resume)
    abort = _blocking(AsyncLane.abort)
    approve = _blocking(AsyncLane.approve)
    deny = _blocking(AsyncLane.deny)
    settle = _blocking(AsyncLane.settle)
    compact = _blocking(AsyncLane.compact)
    navigate_tree = _blocking(AsyncLane.navigate_tree)
    steer = _blocking(AsyncLane.steer)
    follow_up = _blocking(AsyncLane.follow_up)
    next_run = _blocking(AsyncLane.next_run)
    cancel_queued = _blocking(AsyncLane.cancel_queued)
    append = _blocking(AsyncLane.append)
    set_model = _blocking(AsyncLane.set_model)
    set_thinking_level = _blocking(AsyncLane.set_thinking_level)
    set_active_tools = _blocking(AsyncLane.set_active_tools)
    snapshot = _blocking(AsyncLane.snapshot)
    wait_for_idle = _blocking(AsyncLane.wait_for_idle)
    peek_action = _blocking(AsyncLane.peek_action)
    execute_action = _blocking(AsyncLane.execute_action)
    run_to_completion = _blocking(AsyncLane.run_to_completion)

    def stream(
        self, prompt: Input, *, output_schema: OutputSchema[Output] = None, **options: Unpack[RunOptions]
    ) -> Run[Output]:
        """Starts a prompt, and returns an iterator of its events."""
        start = functools.partial(self._twin.stream, prompt, output_schema=output_schema, **options)
        return Run(self._loop, self._loop.call(start))

    def watch(self) -> Watch:
        """A snapshot, and an iterator of every later event of this lane."""
        return Watch(self._loop, self._loop.run(self._twin.watch))


class Session(Lane):
    """An open session. It is also its own `main` lane."""

    _twin: AsyncSession

    def __init__(self, loop: _Loop, twin: AsyncSession) -> None:
        super().__init__(loop, twin)
        self.id = twin.id
        self.suspended = [Lane(loop, lane) for lane in twin.suspended]
        """The lanes that had an operation to resume or abort when the session was opened."""
        self.problems = twin.problems
        """The skills, templates and MCP servers that were left out, and why."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    lanes = _blocking(AsyncSession.lanes)
    set_hook = _blocking(AsyncSession.set_hook)
    get_tools = _blocking(AsyncSession.get_tools)
    set_tools = _blocking(AsyncSession.set_tools)
    add_tool = _blocking(AsyncSession.add_tool)
    get_entry = _blocking(AsyncSession.get_entry)
    get_branch = _blocking(AsyncSession.get_branch)
    build_context = _blocking(AsyncSession.build_context)
    entries = _blocking(AsyncSession.entries)
    records = _blocking(AsyncSession.records)
    status = _blocking(AsyncSession.status)
    get_outcome = _blocking(AsyncSession.get_outcome)
    uncertain_calls = _blocking(AsyncSession.uncertain_calls)
    get_name = _blocking(AsyncSession.get_name)
    set_name = _blocking(AsyncSession.set_name)
    get_labels = _blocking(AsyncSession.get_labels)
    set_label = _blocking(AsyncSession.set_label)
    get_fact = _blocking(AsyncSession.get_fact)
    set_fact = _blocking(AsyncSession.set_fact)
    get_config = _blocking(AsyncSession.get_config)
    set_config = _blocking(AsyncSession.set_config)
    fork = _blocking(AsyncSession.fork)
    export = _blocking(AsyncSession.export)

    def lane(self, name: str) -> Lane:
        """A lane by name. If there is none, its calls raise `lane_not_found`."""
        return Lane(self._loop, self._twin.lane(name))

    def create_lane(self, name: str, parent_entry_id: str | None = None) -> Lane:
        """Makes a lane that goes on from an entry or, without one, starts an empty conversation."""
        return Lane(self._loop, self._loop.run(lambda: self._twin.create_lane(name, parent_entry_id)))

    def events(self) -> Events:
        """Every lane's events from now on."""
        return Events(self._loop, self._loop.call(self._twin.events))

    def close(self, *, grace_ms: float | None = None) -> None:
        """Starts nothing new, gives running tools 10 seconds, and releases the session. Open runs stay resumable."""
        if not self._twin._subscriptions.is_closed:
            self._loop.run(lambda: self._twin.close(grace_ms=grace_ms))


class Belay(_Twin):
    """Starts a Belay server. Closing it, or leaving its `with`, ends the server, with open runs resumable."""

    _twin: AsyncBelay

    def __init__(self, **options: Unpack[ServerOptions]) -> None:
        twin = AsyncBelay(**options)
        super().__init__(_Loop(twin), twin)
        try:
            self._loop.run(twin.__aenter__)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        """The server's process id."""
        return self._twin.pid

    def open(self, id: str | None = None, **options: Unpack[OpenOptions]) -> Session:
        """Opens a session as its one writer, and creates it if it is new. It starts nothing: see `suspended`."""
        return Session(self._loop, self._loop.run(lambda: self._twin.open(id, **options)))

    list_sessions = _blocking(AsyncBelay.list_sessions)
    delete_session = _blocking(AsyncBelay.delete_session)
    import_session = _blocking(AsyncBelay.import_session)

    def close(self) -> None:
        """Closes every session, which gives running tools 10 seconds, and waits for the server to exit."""
        self._loop.close()
