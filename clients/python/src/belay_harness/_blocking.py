"""Servers, sessions and lanes without asyncio. Each call runs its asynchronous twin."""

import functools
from typing import Any

from typing_extensions import Unpack

from ._blocking_events import Events, Run, Watch
from ._blocking_pool import Pool
from ._client import AsyncBelay, OpenOptions, ServerOptions
from ._lane import AsyncLane
from ._loop import Closing, Loop, Twin, blocking, giving
from ._options import Input, RunOptions
from ._outcome import Output
from ._output import OutputSchema
from ._pool import PoolOptions
from ._pool_link import AgentSource
from ._session import AsyncSession
from .types import Snapshot


class Lane(Twin):
    """A place in a session's tree where work happens, one operation at a time. Any thread may call it."""

    _twin: AsyncLane

    def __init__(self, loop: Loop, twin: AsyncLane) -> None:
        super().__init__(loop, twin)
        self.name = twin.name

    prompt = blocking(AsyncLane.prompt)
    skill = blocking(AsyncLane.skill)
    prompt_from_template = blocking(AsyncLane.prompt_from_template)
    resume = blocking(AsyncLane.resume)
    abort = blocking(AsyncLane.abort)
    approve = blocking(AsyncLane.approve)
    deny = blocking(AsyncLane.deny)
    signal = blocking(AsyncLane.signal)
    settle = blocking(AsyncLane.settle)
    compact = blocking(AsyncLane.compact)
    navigate_tree = blocking(AsyncLane.navigate_tree)
    steer = blocking(AsyncLane.steer)
    follow_up = blocking(AsyncLane.follow_up)
    next_run = blocking(AsyncLane.next_run)
    cancel_queued = blocking(AsyncLane.cancel_queued)
    append = blocking(AsyncLane.append)
    set_model = blocking(AsyncLane.set_model)
    set_thinking_level = blocking(AsyncLane.set_thinking_level)
    set_active_tools = blocking(AsyncLane.set_active_tools)
    snapshot = blocking(AsyncLane.snapshot)
    wait_for_idle = blocking(AsyncLane.wait_for_idle)
    peek_action = blocking(AsyncLane.peek_action)
    execute_action = blocking(AsyncLane.execute_action)
    run_to_completion = blocking(AsyncLane.run_to_completion)
    watch = giving(Watch[Snapshot], AsyncLane.watch)
    stream_resume = giving(Run[Any], AsyncLane.stream_resume)
    stream_approve = giving(Run[Any], AsyncLane.stream_approve)
    stream_deny = giving(Run[Any], AsyncLane.stream_deny)

    def stream(
        self, prompt: Input, *, output_schema: OutputSchema[Output] = None, **options: Unpack[RunOptions]
    ) -> Run[Output]:
        """Starts a prompt, and returns an iterator of its events."""
        start = functools.partial(self._twin.stream, prompt, output_schema=output_schema, **options)
        return Run(self._loop, self._loop.call(start))


class Session(Lane, Closing):
    """An open session. It is also its own `main` lane."""

    _twin: AsyncSession

    def __init__(self, loop: Loop, twin: AsyncSession) -> None:
        super().__init__(loop, twin)
        self.id = twin.id
        self.suspended = [Lane(loop, lane) for lane in twin.suspended]
        """The lanes that had an operation to resume or abort when the session was opened."""
        self.problems = twin.problems
        """The skills, templates and MCP servers that were left out, and why."""

    lanes = blocking(AsyncSession.lanes)
    set_hook = blocking(AsyncSession.set_hook)
    get_tools = blocking(AsyncSession.get_tools)
    set_tools = blocking(AsyncSession.set_tools)
    add_tool = blocking(AsyncSession.add_tool)
    get_entry = blocking(AsyncSession.get_entry)
    get_branch = blocking(AsyncSession.get_branch)
    build_context = blocking(AsyncSession.build_context)
    entries = blocking(AsyncSession.entries)
    records = blocking(AsyncSession.records)
    status = blocking(AsyncSession.status)
    get_outcome = blocking(AsyncSession.get_outcome)
    uncertain_calls = blocking(AsyncSession.uncertain_calls)
    get_name = blocking(AsyncSession.get_name)
    set_name = blocking(AsyncSession.set_name)
    get_labels = blocking(AsyncSession.get_labels)
    set_label = blocking(AsyncSession.set_label)
    get_fact = blocking(AsyncSession.get_fact)
    set_fact = blocking(AsyncSession.set_fact)
    get_config = blocking(AsyncSession.get_config)
    set_config = blocking(AsyncSession.set_config)
    fork = blocking(AsyncSession.fork)
    export = blocking(AsyncSession.export)
    create_lane = giving(Lane, AsyncSession.create_lane)
    events = giving(Events, AsyncSession.events)

    def lane(self, name: str) -> Lane:
        """A lane by name. If there is none, its calls raise `lane_not_found`."""
        return Lane(self._loop, self._twin.lane(name))

    def close(self, *, grace_ms: float | None = None) -> None:
        """Starts nothing new, gives running tools 10 seconds, and releases the session. Open runs stay resumable."""
        if not self._twin._link.is_closed and self._loop.close.alive:
            self._loop.run(lambda: self._twin.close(grace_ms=grace_ms))


class Belay(Closing):
    """Starts a Belay server. Closing it, or leaving its `with`, ends the server, with open runs resumable."""

    _twin: AsyncBelay

    def __init__(self, **options: Unpack[ServerOptions]) -> None:
        twin = AsyncBelay(**options)
        super().__init__(Loop(twin), twin)
        try:
            self._loop.run(twin.__aenter__)
        except BaseException:
            self.close()
            raise

    @property
    def pid(self) -> int:
        """The process id of the server or, while the next one starts, 0."""
        return self._twin.pid

    def open(self, id: str | None = None, **options: Unpack[OpenOptions]) -> Session:
        """Opens a session as its one writer, and creates it if it is new. It starts nothing: see `suspended`."""
        return Session(self._loop, self._loop.run(lambda: self._twin.open(id, **options)))

    def start_pool(self, agent: AgentSource, **options: Unpack[PoolOptions]) -> Pool:
        """Starts the store's pool, whose runs finish by themselves. `agent` may be a function of a session's id."""
        return Pool(self._loop, self._loop.run(lambda: self._twin.start_pool(agent, **options)))

    connect_pool = giving(Pool, AsyncBelay.connect_pool)
    list_sessions = blocking(AsyncBelay.list_sessions)
    delete_session = blocking(AsyncBelay.delete_session)
    import_session = blocking(AsyncBelay.import_session)

    def close(self) -> None:
        """Closes the pool and the sessions, giving running tools 10 seconds, and waits for the server to exit."""
        self._loop.close()
