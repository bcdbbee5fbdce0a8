"""Events, and iterators of them."""

import asyncio
import collections
from collections.abc import Callable
from typing import Generic, cast

from typing_extensions import Self, TypeVar

from ._errors import RpcError
from ._outcome import Outcome, Output
from ._shape import shaped
from ._values import Json
from .types import AnyEvent, Snapshot

View = TypeVar("View", default=Snapshot)

_MAX_UNREAD = 100_000


def to_event(wire: Json) -> AnyEvent:
    return cast(AnyEvent, shaped(wire, AnyEvent))


class AsyncEvents:
    """Events in order. It ends when it or its session is closed, and raises `ServerError` if the server goes."""

    def __init__(self, wants: Callable[[AnyEvent], bool] = lambda _: True) -> None:
        self._wants = wants
        self._on_close: Callable[[], object] = lambda: None
        self._ready: collections.deque[AnyEvent] = collections.deque()
        self._changed = asyncio.Event()
        self._is_ended = False
        self._error: BaseException | None = None

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> AnyEvent:
        await self._wait()
        return self._take(StopAsyncIteration)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Takes no more events. Those that have arrived can still be read."""
        self._end()

    @property
    def _must_wait(self) -> bool:
        return not self._is_ended and not self._ready

    async def _wait(self) -> None:
        while self._must_wait:
            self._changed.clear()
            await self._changed.wait()

    def _take(self, end: type[Exception]) -> AnyEvent:
        if self._ready:
            return self._ready.popleft()
        raise self._error or end

    def _push(self, event: AnyEvent) -> None:
        if self._is_ended or not self._wants(event):
            return
        if len(self._ready) >= _MAX_UNREAD:
            self._end(RpcError("events_unread", f"This iterator ended, since {_MAX_UNREAD:,} events were unread."))
        else:
            self._ready.append(event)
            self._changed.set()

    def _end(self, error: BaseException | None = None) -> None:
        if not self._is_ended:
            self._error = error
            self._is_ended = True
            self._changed.set()
            self._on_close()


class AsyncWatch(AsyncEvents, Generic[View]):
    """A `snapshot`, and then every later event, with no gap and no overlap."""

    def __init__(self, snapshot: View) -> None:
        super().__init__()
        self.snapshot = snapshot


class AsyncRun(AsyncEvents, Generic[Output]):
    """The events of a run and its subagents. The run goes on whether or not they are read."""

    _result: "asyncio.Future[Outcome[Output]]"

    async def outcome(self) -> Outcome[Output]:
        """Waits for the run to end or suspend. Cancelling this ends only the wait."""
        return await asyncio.shield(self._result)

    def _follow(self, result: "asyncio.Future[Outcome[Output]]") -> None:
        self._result = result
        result.add_done_callback(lambda _: self._end(None if result.cancelled() else result.exception()))
