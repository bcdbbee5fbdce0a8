"""Hands a session's events to its iterators."""

import weakref
from collections.abc import Callable
from typing import TypeVar

from ._connection import Connection, Json
from ._events import AsyncEvents, AsyncWatch, Event, to_event

Events = TypeVar("Events", bound=AsyncEvents)


class Watches:
    """Watches by their id. They are held weakly, so that one which was dropped stops collecting events."""

    def __init__(self, unwatch: Callable[[int], None]) -> None:
        self._unwatch = unwatch
        self._watches: weakref.WeakValueDictionary[int, AsyncWatch] = weakref.WeakValueDictionary()

    def begin(self, wire: Json) -> AsyncWatch:
        watch = self._watches[wire["watchId"]] = AsyncWatch(lambda _: True, lambda: self._unwatch(wire["watchId"]))
        watch.snapshot = wire["snapshot"]
        return watch

    def hear(self, params: Json) -> None:
        if watch := self._watches.get(params["watchId"]):
            watch._push(to_event(params["event"]))
        else:
            # The watch was dropped, or the call that began it was cancelled.
            self._unwatch(params["watchId"])

    def end(self, error: BaseException | None) -> None:
        for watch in list(self._watches.values()):
            watch._end(error)


class Subscriptions:
    """The iterators of one session, held weakly too."""

    def __init__(self, connection: Connection, session_id: str) -> None:
        self.is_closed = False
        self._connection = connection
        self._session_id = session_id
        self._listeners: weakref.WeakSet[AsyncEvents] = weakref.WeakSet()
        self.watches = Watches(lambda id: connection.notify("lane/unwatch", {"sessionId": session_id, "watchId": id}))

    def listen(self, kind: type[Events], wants: Callable[[Event], bool]) -> Events:
        """The server sends events only while somebody listens."""
        if not self._listeners:
            self._connection.notify("session/subscribe", {"sessionId": self._session_id})
        events = kind(wants, self._check_listeners)
        self._listeners.add(events)
        if self.is_closed:
            events._end()
        return events

    def _check_listeners(self) -> None:
        self._listeners -= {events for events in self._listeners if events._is_ended}
        if not self._listeners and not self.is_closed:
            self._connection.notify("session/subscribe", {"sessionId": self._session_id, "events": []})

    def hear(self, params: Json) -> None:
        if "watchId" in params:
            self.watches.hear(params)
            return
        event = to_event(params["event"])
        for events in list(self._listeners):
            events._push(event)

    def end(self, error: BaseException | None = None) -> None:
        self.is_closed = True
        self.watches.end(error)
        for events in list(self._listeners):
            events._end(error)
