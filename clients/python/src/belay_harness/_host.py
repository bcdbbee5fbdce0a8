"""Hands what the server sends to the session, the pool or the storage that it concerns."""

import asyncio
from collections.abc import Callable, Hashable
from typing import Any

from ._callbacks import StorageCallbacks
from ._connection import Connection
from ._errors import ServerError
from ._link import SessionLink
from ._pool_link import PoolLink
from ._ports import Storage
from ._request import Job, Request
from ._threads import Threads
from ._values import Json

# A tool may wait on a child whose own tools need threads, so the limit is far above real use.
_MAX_THREADS = 4096

Ends = list["asyncio.Future[None]"]


class Host:
    """Your side of a server, and of those that follow it."""

    def __init__(self, storage: Storage | None) -> None:
        self.sessions: dict[str, SessionLink] = {}
        self.pool: PoolLink | None = None
        self.imports: dict[str, Callable[[], list[Json]]] = {}
        self.threads = Threads(_MAX_THREADS, "belay")
        self._storage_thread = Threads(1, "belay-storage")
        self.storage = None if storage is None else StorageCallbacks(storage)
        self._releasing: asyncio.Future[None] | None = None
        self._at_work: dict[Hashable, set[Request]] = {}

    def answer(self, connection: Connection, request: Request) -> None:
        method, params = request.method, request.params
        if self.storage and method.startswith("storage/"):
            released = [self._releasing] if self._releasing and not self._releasing.done() else []
            self._start(request, self.storage.job_for(method, params), self._storage_thread, "storage", released)
            return
        session_id = params["sessionId"]
        if method == "import/read":
            job = Job(self.imports[session_id])
        elif self.pool and method == "pool/agent":
            job = self.pool.agent_job(connection, session_id)
        else:
            # A session that the pool holds can be open for reading too, and only an export calls back then.
            pooled = self.pool and method != "export/write" and self.pool.held.get(session_id)
            callbacks = pooled or self.sessions[session_id].callbacks
            job = callbacks.job_for(connection, request)
            if "idempotencyKey" in params:
                # A thread outlives a timeout and its server. Until it ends, `recover` could miss an effect on its way.
                key = session_id, params["idempotencyKey"]
                must_wait = method == "tool/recover" or callbacks.has_steps(params["name"])
                self._start(request, job, self.threads, key, self._ends_of(key) if must_wait else [])
                return
        request.start(job, self.threads)

    def hear(self, method: str, params: Json) -> None:
        if method in ("event", "watch/event") and (session := self.sessions.get(params["sessionId"])):
            session.hear(params)
        elif self.pool:
            self.pool.hear(method, params)

    def lost(self, error: ServerError) -> None:
        for session in list(self.sessions.values()):
            session.end_events(error)
        if self.storage:
            self._releasing = asyncio.ensure_future(self._release(self.storage, self._ends_of("storage")))

    async def close(self) -> None:
        if self._releasing:
            await asyncio.wait([self._releasing])
        if self.storage:
            await self._release(self.storage, [])
        self.threads.close()
        self._storage_thread.close()

    async def _release(self, storage: StorageCallbacks, after: Ends) -> None:
        """Closes what a server that has gone left open, so that the next one is not locked out."""
        await asyncio.gather(*after)
        while storage.handles:
            await self._storage_thread.call(storage.handles.popitem()[1].close)

    def _start(self, request: Request, job: Job, threads: Threads, key: Hashable, after: Ends) -> None:
        """Counts a request as at work on `key` until it ends, and starts its job when all of `after` are done."""

        async def start_later() -> Any:
            await asyncio.wait(after)
            return await threads.call(job.function)

        def forget() -> None:
            self._at_work[key].remove(request)
            if not self._at_work[key]:
                del self._at_work[key]

        self._at_work.setdefault(key, set()).add(request)
        request.on_end.append(forget)
        request.start(Job(start_later, job.convert) if after else job, threads)

    def _ends_of(self, key: Hashable) -> Ends:
        return [request.ended() for request in self._at_work.get(key, ())]
