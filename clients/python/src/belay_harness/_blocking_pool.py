"""The pool without asyncio. Each call runs its asynchronous twin."""

import functools
from typing import Any, Generic

from typing_extensions import Unpack

from ._blocking_events import Watch
from ._loop import Closing, Loop, Twin, blocking, giving
from ._options import Input
from ._outcome import Outcome, Output
from ._output import OutputSchema
from ._pool import AsyncPool
from ._pool_lane import AsyncPoolLane, AsyncPoolRun, SubmitOptions
from .types import SessionSnapshot


class PoolRun(Twin, Generic[Output]):
    """A run that the pool has accepted. It goes on whether or not you wait for it."""

    _twin: AsyncPoolRun[Output]

    def __init__(self, loop: Loop, twin: AsyncPoolRun[Output]) -> None:
        super().__init__(loop, twin)
        self.run_id = twin.run_id

    def wait(self, timeout: float | None = None) -> Outcome[Output]:
        """Returns when the run has ended or needs someone. After `timeout` seconds it raises `TimeoutError`."""
        return self._loop.run(lambda: self._twin.wait(timeout))


class PoolLane(Twin):
    """A lane of any session. A call that returns has been stored, and takes effect once. Any thread may call it."""

    _twin: AsyncPoolLane

    def __init__(self, loop: Loop, twin: AsyncPoolLane) -> None:
        super().__init__(loop, twin)
        self.session_id = twin.session_id
        self.name = twin.name

    steer = blocking(AsyncPoolLane.steer)
    follow_up = blocking(AsyncPoolLane.follow_up)
    signal = blocking(AsyncPoolLane.signal)
    settle = blocking(AsyncPoolLane.settle)
    approve = giving(PoolRun[Any], AsyncPoolLane.approve)
    deny = giving(PoolRun[Any], AsyncPoolLane.deny)
    resume = giving(PoolRun[Any], AsyncPoolLane.resume)
    compact = giving(PoolRun[Any], AsyncPoolLane.compact)
    navigate_tree = giving(PoolRun[Any], AsyncPoolLane.navigate_tree)

    def submit(
        self, prompt: Input, *, output_schema: OutputSchema[Output] = None, **options: Unpack[SubmitOptions]
    ) -> PoolRun[Output]:
        """Sends a prompt, which runs when those before it have ended. It creates the session if that is new."""
        submit = functools.partial(self._twin.submit, prompt, output_schema=output_schema, **options)
        return PoolRun(self._loop, self._loop.run(submit))

    def run(self, run_id: str, *, output_schema: OutputSchema[Output] = None) -> PoolRun[Output]:
        """A run by its id, to wait for it from anywhere."""
        return PoolRun(self._loop, self._twin.run(run_id, output_schema=output_schema))

    def current(self) -> PoolRun | None:
        """The open run or, without one, the prompt that is next."""
        run = self._loop.run(self._twin.current)
        return PoolRun(self._loop, run) if run else None

    def abort(self, run_id: str | None = None) -> PoolRun | None:
        """Ends a run, whether it is open or waits for its turn: by default the `current` one, if there is one."""
        run = self._loop.run(lambda: self._twin.abort(run_id))
        return PoolRun(self._loop, run) if run else None


class Pool(Closing):
    """The sessions of a store. A run that it has accepted finishes by itself, through crashes and restarts."""

    _twin: AsyncPool

    sessions = blocking(AsyncPool.sessions)
    pending = blocking(AsyncPool.pending)
    delete = blocking(AsyncPool.delete)
    prune = blocking(AsyncPool.prune)

    def lane(self, session_id: str, name: str = "main") -> PoolLane:
        """A lane of a session. Both are created by the first prompt that reaches them."""
        return PoolLane(self._loop, self._twin.lane(session_id, name))

    def watch(self, session_id: str) -> Watch[SessionSnapshot]:
        """A session's snapshot, and an iterator of its later events. After a gap comes an event of type `snapshot`."""
        return Watch(self._loop, self._loop.run(lambda: self._twin.watch(session_id)))

    def close(self, *, grace_ms: float | None = None) -> None:
        """Takes nothing new, and gives running tools 10 seconds. The next pool goes on with the open runs."""
        if not self._twin._link.is_closed:
            self._loop.run(lambda: self._twin.close(grace_ms=grace_ms))
