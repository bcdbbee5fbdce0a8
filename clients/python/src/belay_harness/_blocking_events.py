"""Iterators of events, without asyncio."""

from typing import Generic

from typing_extensions import Self

from ._events import AsyncEvents, AsyncRun, AsyncWatch, View
from ._loop import Closing, Loop
from ._outcome import Outcome, Output
from .types import AnyEvent


class Events(Closing):
    """Events in order. It ends when it or its session is closed, and raises `ServerError` if the server goes."""

    _twin: AsyncEvents

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> AnyEvent:
        if self._twin._must_wait:
            self._loop.run(self._twin._wait)
        return self._twin._take(StopIteration)

    def close(self) -> None:
        """Takes no more events. Those that have arrived can still be read."""
        if not self._twin._is_ended:
            self._loop.run(self._twin.close)


class Watch(Events, Generic[View]):
    """A `snapshot`, and then every later event, with no gap and no overlap."""

    def __init__(self, loop: Loop, twin: AsyncWatch[View]) -> None:
        super().__init__(loop, twin)
        self.snapshot = twin.snapshot


class Run(Events, Generic[Output]):
    """The events of a run and its subagents. The run goes on whether or not they are read."""

    _twin: AsyncRun[Output]

    def outcome(self) -> Outcome[Output]:
        """Waits for the run to end or suspend."""
        return self._twin._result.result() if self._twin._result.done() else self._loop.run(self._twin.outcome)
