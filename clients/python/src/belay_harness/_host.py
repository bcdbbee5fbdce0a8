"""Hands what the server sends to the session, the pool or the storage that it concerns."""

import asyncio
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ._callbacks import StorageCallbacks
from ._connection import Connection
from ._errors import ServerError
from ._link import SessionLink
from ._pool_link import PoolLink
from ._ports import Storage
from ._threads import invoke
from ._values import Json

# A tool may wait on a child whose own tools need threads, so the limit is far above real use.
_MAX_THREADS = 4096


class Host:
    """Your side of a server, and of those that follow it."""

    def __init__(self, storage: Storage | None) -> None:
        self.sessions: dict[str, SessionLink] = {}
        self.pool: PoolLink | None = None
        self.imports: dict[str, Callable[[], list[Json]]] = {}
        self.threads = ThreadPoolExecutor(_MAX_THREADS, "belay")
        self._storage_thread = ThreadPoolExecutor(1, "belay-storage")
        self.storage = None if storage is None else StorageCallbacks(storage, self._storage_thread)
        self._releasing: asyncio.Future[None] | None = None
        self._at_work: dict[Hashable, set[asyncio.Task[Any]]] = {}

    async def answer(self, connection: Connection, method: str, params: Json, cancelled: threading.Event) -> Any:
        if self.storage and method.startswith("storage/"):
            if self._releasing and not self._releasing.done():
                await asyncio.wait([self._releasing])
            self._note_work("storage")
            return await self.storage.answer(method, params)
        session_id = params["sessionId"]
        if method == "import/read":
            return await invoke(self.threads, self.imports[session_id])
        if self.pool and method == "pool/agent":
            return await self.pool.declare(connection, session_id)
        # A session that the pool holds can be open for reading too, and only an export calls back then.
        pooled = self.pool and method != "export/write" and self.pool.held.get(session_id)
        callbacks = pooled or self.sessions[session_id].callbacks
        if "idempotencyKey" in params:
            # A thread outlives a timeout and its server. Until it ends, `recover` could miss an effect on its way.
            key = session_id, params["idempotencyKey"]
            if method == "tool/recover" or callbacks.has_steps(params["name"]):
                await self._wait_for_work(key)
            self._note_work(key)
        return await callbacks.answer(connection, method, params, cancelled)

    def hear(self, method: str, params: Json) -> None:
        if method in ("event", "watch/event") and (session := self.sessions.get(params["sessionId"])):
            session.hear(params)
        elif self.pool:
            self.pool.hear(method, params)

    def lost(self, error: ServerError) -> None:
        for session in list(self.sessions.values()):
            session.end_events(error)
        if self.storage:
            self._releasing = asyncio.ensure_future(self._release_storage(self.storage))

    async def close(self) -> None:
        if self._releasing:
            await asyncio.wait([self._releasing])
        if self.storage:
            await self.storage.release()
        self.threads.shutdown(wait=False)
        self._storage_thread.shutdown(wait=False)

    async def _release_storage(self, storage: StorageCallbacks) -> None:
        await self._wait_for_work("storage")
        await storage.release()

    def _note_work(self, key: Hashable) -> None:
        """Counts the current task as at work on something until it ends."""
        task, tasks = asyncio.current_task(), self._at_work.setdefault(key, set())
        assert task

        def forget(done: "asyncio.Task[Any]") -> None:
            tasks.discard(done)
            if not tasks:
                del self._at_work[key]

        tasks.add(task)
        task.add_done_callback(forget)

    async def _wait_for_work(self, key: Hashable) -> None:
        if key in self._at_work:
            await asyncio.wait(self._at_work[key])
