"""Many sessions that look after themselves."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, TypedDict, cast

from typing_extensions import Self

from ._agent import Agent, declare_agent
from ._callbacks import Callbacks
from ._catalogue import PendingPage, SessionPage, SessionState, to_pending_page, to_session_page
from ._connection import LOG, Connection, Json
from ._errors import AgentHarnessError
from ._events import AsyncWatch
from ._options import Path, check_options
from ._pool_lane import AsyncPoolLane
from ._ports import Soon
from ._subscriptions import Watches
from ._threads import invoke

AgentSource = Agent | Callable[[str], Soon[Agent]]
OnProblem = Callable[[str, str | None], object]


class PoolOptions(TypedDict, total=False):
    store: str
    """Default: the server's."""
    storage_paths: Sequence[Path]
    concurrency: int
    """How many sessions are at work at once."""
    deferred_poll_ms: float
    frozen_after_ms: float
    on_problem: OnProblem
    """Gets what went wrong, and the session's id or None. Default: a warning from the logger `belay_harness`."""


class PoolHost:
    """Your side of a pool: the agent of each session that it holds, and the watches."""

    def __init__(
        self,
        connection: Connection,
        threads: Executor,
        agent: AgentSource | None = None,
        on_problem: OnProblem | None = None,
    ) -> None:
        self.connection = connection
        self.held: dict[str, Callbacks] = {}
        self.watches = Watches(lambda id: connection.notify("pool/unwatch", {"watchId": id}))
        self.is_closed = False
        self._threads = threads
        self._agent = agent
        self._on_problem = on_problem
        self._reports: set[asyncio.Task[object]] = set()

    async def declare(self, session_id: str) -> Json:
        """The answer to `pool/agent`."""
        source = self._agent
        agent = await invoke(self._threads, partial(source, session_id)) if callable(source) else source
        if not isinstance(agent, Mapping):
            raise TypeError(f"A pool's function must return an Agent, and not {type(agent).__name__}.")
        check_options("An agent", agent, Agent)
        callbacks = Callbacks(self.connection, self._threads)
        params = declare_agent(callbacks, agent)
        self.held[session_id] = callbacks
        return params

    def hear(self, method: str, params: Json) -> None:
        session_id = params.get("sessionId")
        if method == "pool/event":
            self.watches.hear(params)
        elif method == "pool/released":
            self.held.pop(params["sessionId"], None)
        elif self._on_problem:
            report = asyncio.create_task(
                invoke(self._threads, partial(self._on_problem, params["message"], session_id))
            )
            self._reports.add(report)
            report.add_done_callback(self._reports.discard)
        else:
            LOG.warning("%s%s", f"Session {session_id!r}: " if session_id else "", params["message"])

    def end(self, error: BaseException | None = None) -> None:
        self.is_closed = True
        self.watches.end(error)


class AsyncPool:
    """The sessions of a store. A run that it has accepted finishes by itself, through crashes and restarts."""

    def __init__(self, host: PoolHost) -> None:
        self._host = host

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def lane(self, session_id: str, name: str = "main") -> AsyncPoolLane:
        """A lane of a session. Both are created by the first prompt that reaches them."""
        return AsyncPoolLane(self._ask, session_id, name)

    async def sessions(
        self,
        *,
        state: SessionState | None = None,
        prefix: str | None = None,
        limit: int | None = None,
        cursor: str | None = None,
    ) -> SessionPage:
        """A page of sessions, newest first. `prefix` is how their ids start."""
        query = {"state": state, "prefix": prefix, "limit": limit, "cursor": cursor}
        return to_session_page(await self._ask("sessions", query))

    async def pending(
        self, *, prefix: str | None = None, limit: int | None = None, cursor: str | None = None
    ) -> PendingPage:
        """A page of what needs a person, in all sessions."""
        return to_pending_page(await self._ask("pending", {"prefix": prefix, "limit": limit, "cursor": cursor}))

    async def watch(self, session_id: str) -> AsyncWatch:
        """A session's snapshot, and an iterator of its later events. After a gap comes an event of type `snapshot`."""
        return cast(AsyncWatch, await self._ask("watch", {"sessionId": session_id}, self._host.watches.begin))

    async def delete(self, session_id: str) -> bool:
        """Ends a session's runs, and removes it with all that it had accepted. False if there was none."""
        return bool(await self._ask("delete", {"sessionId": session_id}))

    async def prune(self, *, idle_for_ms: float, prefix: str | None = None) -> int:
        """Deletes the sessions that have been idle so long and have no work left, and returns how many."""
        return int((await self._ask("prune", {"idleForMs": idle_for_ms, "prefix": prefix}))["deleted"])

    async def close(self, *, grace_ms: float | None = None) -> None:
        """Takes nothing new, and gives running tools 10 seconds. The next pool goes on with the open runs."""
        if not self._host.is_closed:
            closing = self._ask("close", {"graceMs": grace_ms})
            closing.add_done_callback(lambda _: self._host.end())
            await asyncio.shield(closing)

    def _ask(self, method: str, params: Json, convert: Callable[[Any], Any] | None = None) -> "asyncio.Future[Any]":
        # The server may have another pool by now, on another store.
        if self._host.is_closed and self._host.connection.is_open:
            raise AgentHarnessError("harness_closed", "This pool is closed.")
        return self._host.connection.request(f"pool/{method}", params, convert)
