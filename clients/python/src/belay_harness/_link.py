"""What ties an open session to the server."""

import asyncio
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

from ._callbacks import Callbacks
from ._connection import Connection
from ._events import AsyncEvents, to_event
from ._server import Server
from ._values import Json
from ._watches import Watches

Events = TypeVar("Events", bound=AsyncEvents)


class SessionLink:
    """Sends a session's requests and hands out its events. After the server has died, it opens it on the next."""

    def __init__(self, server: Server, id: str, callbacks: Callbacks, declared: Json) -> None:
        self.id = id
        self.callbacks = callbacks
        self.declared = {**declared, "sessionId": id, "events": []}
        """The parameters of `session/open`, kept up to date with later changes of tools, hooks and models."""
        self.is_closed = False
        self._server = server
        self._reopening: asyncio.Future[Any] | None = None
        # Held weakly, so that an iterator which was dropped stops collecting events.
        self._listeners: weakref.WeakSet[AsyncEvents] = weakref.WeakSet()
        self._attach(server.connection())

    @property
    def is_held(self) -> bool:
        """Whether a server has the session open."""
        return not self.is_closed and self._connection is not None and self._connection.error is None

    def request(self, method: str, params: Json, convert: Callable[[Any], Any] | None = None) -> "asyncio.Future[Any]":
        response = self._connect().request(method, {"sessionId": self.id, **params}, convert)
        return asyncio.ensure_future(_after(self._reopening, response)) if self._reopening else response

    def listen(self, events: Events) -> Events:
        """The server sends events only while somebody listens."""
        if self.is_closed:
            events._end()
            return events
        connection = self._connect()
        if not self._listeners:
            connection.notify("session/subscribe", {"sessionId": self.id})
        events._on_close = self._check_listeners
        self._listeners.add(events)
        return events

    def hear(self, params: Json) -> None:
        if "watchId" in params:
            self.watches.hear(params)
            return
        event = to_event(params["event"])
        for events in list(self._listeners):
            events._push(event)

    def end_events(self, error: BaseException | None = None) -> None:
        self.watches.end(error)
        for events in list(self._listeners):
            events._end(error)

    def _attach(self, connection: Connection) -> None:
        self._connection: Connection | None = connection
        self.watches = Watches(connection, "lane/unwatch", {"sessionId": self.id})

    def _connect(self) -> Connection:
        connection = self._server.connection()
        if connection is not self._connection and not self.is_closed:
            # A session in memory died with its server, and must not come back empty.
            self._reopening = connection.request("session/open", {**self.declared, "create": False})
            self._reopening.add_done_callback(self._reopened)
            self._attach(connection)
        return connection

    def _reopened(self, opening: "asyncio.Future[Any]") -> None:
        self._reopening = None
        if error := opening.exception():
            self._connection = None
            self.end_events(error)

    def _check_listeners(self) -> None:
        self._listeners -= {events for events in self._listeners if events._is_ended}
        if not self._listeners and self._connection and self.is_held:
            self._connection.notify("session/subscribe", {"sessionId": self.id, "events": []})


async def _after(opening: "asyncio.Future[Any]", response: "asyncio.Future[Any]") -> Any:
    """If the session could not be opened again, that is the error to raise, and not that it is not open."""
    try:
        return await response
    except Exception:
        await asyncio.shield(opening)
        raise
