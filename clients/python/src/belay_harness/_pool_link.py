"""What ties a pool to the server."""

import asyncio
import itertools
import time
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

from ._agent import Agent, declare_pool_agent
from ._callbacks import Callbacks
from ._connection import Connection
from ._errors import LOG, AgentHarnessError, BelayError, ServerError
from ._events import AsyncWatch, to_event
from ._ports import Soon
from ._request import Job
from ._server import Server
from ._threads import Threads
from ._values import Json
from ._watches import Watches
from .types import SessionSnapshot

AgentSource = Agent | Callable[[str], Soon[Agent]]
OnProblem = Callable[[str, str | None], object]

# These only read, or carry an id that makes them take effect once.
_REPEATABLE = {"wait", "current", "sessions", "pending", "watch", "submit", "signal", "steer", "followUp"}
_MAX_SENDS = 3
_RESTART_WAIT_SECONDS = 30
# A server that dies sooner than this after its start is started again more and more slowly.
_STEADY_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 15


class PoolLink:
    """Answers a pool with your agents, and starts it again whenever its server dies."""

    def __init__(
        self, server: Server, threads: Threads, agent: AgentSource | None = None, on_problem: OnProblem | None = None
    ) -> None:
        self.held: dict[str, Callbacks] = {}
        self.is_closed = False
        self._server = server
        self._threads = threads
        self._agent = agent
        self._on_problem = on_problem
        self._watched: weakref.WeakKeyDictionary[AsyncWatch[SessionSnapshot], str] = weakref.WeakKeyDictionary()
        self._changed = asyncio.Event()
        self._keeper: asyncio.Task[None] | None = None
        self._reports: set[asyncio.Task[object]] = set()
        self._attach(server.connection())

    async def start(self, method: str, params: Json) -> None:
        await self._connection.request(method, params)
        self._keeper = asyncio.create_task(self._keep_running(method, params))

    async def ask(self, method: str, params: Json, convert: Callable[[Any], Any] | None = None) -> Any:
        for sends in itertools.count(1):
            if self._connection.error:
                await self._wait_for_restart(None if method == "wait" else _RESTART_WAIT_SECONDS)
            if self.is_closed:
                raise AgentHarnessError("harness_closed", "This pool is closed.")
            connection = self._connection
            try:
                return await connection.request(f"pool/{method}", params, convert)
            except BelayError as error:
                # A server that gets SIGTERM first closes its pool, which ends the waits.
                if error.code == "harness_closed" and self._keeper:
                    await asyncio.wait([connection.ended], timeout=_RESTART_WAIT_SECONDS)
                if not connection.has_died or method not in _REPEATABLE or (method != "wait" and sends == _MAX_SENDS):
                    raise

    async def watch(self, session_id: str) -> AsyncWatch[SessionSnapshot]:
        def begin(wire: Json) -> AsyncWatch[SessionSnapshot]:
            watch = AsyncWatch(SessionSnapshot(wire["snapshot"]))
            self._watches.add(wire["watchId"], watch)
            self._watched[watch] = session_id
            return watch

        watch: AsyncWatch[SessionSnapshot] = await self.ask("watch", {"sessionId": session_id}, begin)
        return watch

    async def close(self, grace_ms: float | None) -> None:
        if self._keeper:
            self._keeper.cancel()
            self._keeper = None
        if self.is_closed or self._server.latest.error:
            self._end()
            return
        closing = self._server.latest.request("pool/close", {"graceMs": grace_ms})
        # Tools are answered until the server has let go, also if this wait is cancelled.
        closing.add_done_callback(lambda _: self._end())
        await asyncio.shield(closing)

    def agent_job(self, connection: Connection, session_id: str) -> Job:
        """What answers `pool/agent`."""
        source = self._agent
        make = partial(source, session_id) if callable(source) else lambda: source
        return Job(make, partial(self._declare, connection, session_id))

    def _declare(self, connection: Connection, session_id: str, agent: object) -> Json:
        callbacks = Callbacks(self._threads)
        params = declare_pool_agent(callbacks, agent)
        # The server that asked may have died meanwhile, and the next one have an agent of its own.
        if not connection.error:
            self.held[session_id] = callbacks
        return params

    def hear(self, method: str, params: Json) -> None:
        if method == "pool/event":
            self._watches.hear(params)
        elif method == "pool/released":
            self.held.pop(params["sessionId"], None)
        elif method == "pool/problem":
            self._report(params["message"], params.get("sessionId"))

    def _attach(self, connection: Connection) -> None:
        self._connection = connection
        self._watches = Watches(connection, "pool/unwatch", {})
        self._changed.set()

    async def _keep_running(self, method: str, params: Json) -> None:
        pause = 0.0
        while True:
            began = time.monotonic()
            await asyncio.wait([self._connection.ended])
            if not self._connection.has_died:
                self._end(self._connection.error)
                return
            self.held.clear()
            if time.monotonic() - began > _STEADY_SECONDS:
                pause = 0
            await asyncio.sleep(pause)
            pause = min(max(2 * pause, 0.1), _LONGEST_PAUSE_SECONDS)
            try:
                await self._start_again(method, params)
            except BelayError as error:
                self._report(f"The pool could not be started again, and will be tried once more. {error}")

    async def _start_again(self, method: str, params: Json) -> None:
        connection = self._server.connection()
        await connection.request(method, params)
        self._attach(connection)

        def go_on(watch: AsyncWatch[SessionSnapshot], wire: Json) -> None:
            self._watches.add(wire["watchId"], watch)
            watch._push(to_event({"type": "snapshot", "snapshot": wire["snapshot"]}))

        for watch, session_id in list(self._watched.items()):
            try:
                await connection.request("pool/watch", {"sessionId": session_id}, partial(go_on, watch))
            except BelayError as error:
                if connection.error:
                    raise
                watch._end(error)

    async def _wait_for_restart(self, seconds: float | None) -> None:
        try:
            while self._connection.has_died and not self.is_closed:
                self._changed.clear()
                await asyncio.wait_for(self._changed.wait(), seconds)
        except asyncio.TimeoutError:
            raise ServerError("server_gone", f"{self._connection.error} Its pool has not started again yet.") from None

    def _report(self, message: str, session_id: str | None = None) -> None:
        if not self._on_problem:
            LOG.warning("%s%s", f"Session {session_id!r}: " if session_id else "", message)
            return
        report = asyncio.create_task(self._threads.call(partial(self._on_problem, message, session_id)))
        self._reports.add(report)
        report.add_done_callback(self._reports.discard)

    def _end(self, error: BaseException | None = None) -> None:
        self.is_closed = True
        self._changed.set()
        for watch in list(self._watched):
            watch._end(error)
