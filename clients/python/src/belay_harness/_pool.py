"""Many sessions that look after themselves."""

from collections.abc import Sequence
from typing import TypedDict

from typing_extensions import Self

from ._catalogue import PendingPage, SessionPage, SessionState
from ._events import AsyncWatch
from ._options import Path
from ._pool_lane import AsyncPoolLane
from ._pool_link import OnProblem, PoolLink
from ._records import to_record
from .types import SessionSnapshot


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


class AsyncPool:
    """The sessions of a store. A run that it has accepted finishes by itself, through crashes and restarts."""

    def __init__(self, link: PoolLink) -> None:
        self._link = link

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def lane(self, session_id: str, name: str = "main") -> AsyncPoolLane:
        """A lane of a session. Both are created by the first prompt that reaches them."""
        return AsyncPoolLane(self._link.ask, session_id, name)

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
        return to_record(SessionPage, await self._link.ask("sessions", query))

    async def pending(
        self, *, prefix: str | None = None, limit: int | None = None, cursor: str | None = None
    ) -> PendingPage:
        """A page of what needs a person, in all sessions."""
        return to_record(
            PendingPage, await self._link.ask("pending", {"prefix": prefix, "limit": limit, "cursor": cursor})
        )

    async def watch(self, session_id: str) -> AsyncWatch[SessionSnapshot]:
        """A session's snapshot, and an iterator of its later events. After a gap comes an event of type `snapshot`."""
        return await self._link.watch(session_id)

    async def delete(self, session_id: str) -> bool:
        """Ends a session's runs, and removes it with all that it had accepted. False if there was none."""
        return bool(await self._link.ask("delete", {"sessionId": session_id}))

    async def prune(self, *, idle_for_ms: float, prefix: str | None = None) -> int:
        """Deletes the sessions that have been idle so long and have no work left, and returns how many."""
        return int((await self._link.ask("prune", {"idleForMs": idle_for_ms, "prefix": prefix}))["deleted"])

    async def close(self, *, grace_ms: float | None = None) -> None:
        """Takes nothing new, and gives running tools 10 seconds. The next pool goes on with the open runs."""
        await self._link.close(grace_ms)
