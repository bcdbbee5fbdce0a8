"""Hands the events of watches to their iterators."""

import weakref
from collections.abc import Callable
from typing import Any

from ._connection import Connection
from ._events import AsyncWatch, to_event
from ._values import Json


class Watches:
    """The watches of one connection. They are held weakly, so that one which was dropped stops collecting events."""

    def __init__(self, connection: Connection, unwatch: str, target: Json) -> None:
        self._unwatch: Callable[[int], None] = lambda id: connection.notify(unwatch, {**target, "watchId": id})
        self._watches: weakref.WeakValueDictionary[int, AsyncWatch[Any]] = weakref.WeakValueDictionary()

    def add(self, id: int, watch: AsyncWatch[Any]) -> None:
        self._watches[id] = watch
        watch._on_close = lambda: self._unwatch(id)

    def hear(self, params: Json) -> None:
        watch = self._watches.get(params["watchId"])
        if watch and not watch._is_ended:
            watch._push(to_event(params["event"]))
        else:
            # The watch was dropped, or the call that began it was cancelled.
            self._unwatch(params["watchId"])

    def end(self, error: BaseException | None) -> None:
        for watch in list(self._watches.values()):
            watch._end(error)
