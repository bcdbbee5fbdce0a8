"""Hands a session's events to its iterators."""

import weakref
from collections.abc import Callable
from typing import TypeVar

from ._connection import Connection, Json
from ._events import AsyncEvents, AsyncWatch, Event

Events = TypeVar("Events", bound=AsyncEvents)


class Subscriptions:
    """The iterators of one session. They are held weakly, so that one which was dropped stops collecting events."""

    def __init__(self, connection: Connection, session_id: str) -> None:
        self.is_closed = False
        self._connection = connection
        self._session_id = session_id
        self._listeners: weakref.WeakSet[AsyncEvents] = weakref.WeakSet()
        self._watches: weakref.WeakValueDictionary[int, AsyncWatch] = weakref.WeakValueDictionary()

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

    def begin_watch(self, wire: Json) -> AsyncWatch:
        stop = {"sessionId": self._session_id, "watchId": wire["watchId"]}
        watch = AsyncWatch(lambda _: True, lambda: self._connection.notify("lane/unwatch", stop))
        watch.snapshot = wire["snapshot"]
        self._watches[wire["watchId"]] = watch
        return watch

    def hear(self, params: Json) -> None:
        data = params["event"]
        event = Event(data["type"], data["lane"], data)
        if "watchId" not in params:
            for events in list(self._listeners):
                events._push(event)
        elif watch := self._watches.get(params["watchId"]):
            watch._push(event)
        else:
            # The watch was dropped, or the call that began it was cancelled.
            self._connection.notify("lane/unwatch", {"sessionId": self._session_id, "watchId": params["watchId"]})

    def end(self, error: BaseException | None = None) -> None:
        self.is_closed = True
        for events in [*self._listeners, *self._watches.values()]:
            events._end(error)
