"""A server, and the sessions that are open on it."""

import asyncio
import contextlib
import itertools
import os
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict

from typing_extensions import Self, Unpack

from ._agent import Agent, declare_agent
from ._callbacks import Callbacks, StorageCallbacks
from ._connection import Connection, Json
from ._errors import AgentHarnessError, BelayError, ServerError, SessionError
from ._locate import Command, find_command
from ._options import Path, check_options, on_wire
from ._pool import AgentSource, AsyncPool, PoolHost, PoolOptions
from ._ports import Storage
from ._session import AsyncSession
from ._threads import invoke

_PROTOCOL_VERSION = 1
# A tool may wait on a child whose own tools need threads, so the limit is far above real use.
_MAX_THREADS = 4096
_IMPORT_PAGE = 16


class ServerOptions(TypedDict, total=False):
    command: Command
    """What runs Belay. Default: `BELAY_COMMAND`, `belay` on the PATH, or the clone that this was installed from."""
    store: str
    """`sqlite:FILE`, `jsonl:DIR`, `postgres://…` or `memory`. Default: SQLite in `~/.belay`."""
    storage: Storage
    """Your own storage, in place of `store`."""
    extensions: Sequence[Path]
    """JavaScript or TypeScript extensions, which apply to every session."""
    args: Sequence[str]
    """More options for `belay rpc`."""
    env: Mapping[str, str]
    """Variables for the server, on top of this process's."""
    cwd: Path


class OpenOptions(Agent, total=False):
    read_only: bool
    store: str
    storage_paths: Sequence[Path]


class AsyncBelay:
    """A Belay server, for asyncio. Enter it with `async with`. Leaving ends the server, with open runs resumable."""

    def __init__(self, **options: Unpack[ServerOptions]) -> None:
        check_options("Belay", options, ServerOptions)
        if "store" in options and "storage" in options:
            raise TypeError("Give either store or storage, and not both.")
        self._options = options
        self._host = _Host(options.get("storage"))
        self._started: Connection | None = None

    async def __aenter__(self) -> Self:
        options = self._options
        if self._started:
            raise RuntimeError("This server has been started already. Make another.")
        # In the environment, a store's password is not shown to other users.
        store = {"BELAY_STORE": options["store"]} if "store" in options else {}
        env = {**os.environ, **options.get("env", {}), **store}
        command = [*find_command(options.get("command"), env), "rpc", "--framing", "lines", *options.get("args", ())]
        command += [f"--extension={os.fspath(file)}" for file in options.get("extensions", ())]
        self._started = await Connection.start(command, self._host, env, options.get("cwd"))
        try:
            spoken = (await self._started.request("initialize", {}))["protocolVersion"]
            if spoken != _PROTOCOL_VERSION:
                raise ServerError("wrong_version", f"The server speaks protocol {spoken}. Install its own client.")
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    @property
    def pid(self) -> int:
        """The server's process id."""
        return self._connection.process.pid

    async def open(self, id: str | None = None, **options: Unpack[OpenOptions]) -> AsyncSession:
        """Opens a session as its one writer, and creates it if it is new. It starts nothing: see `suspended`."""
        check_options("open", options, OpenOptions)
        id = uuid.uuid4().hex if id is None else id
        sessions = self._host.sessions
        if id in sessions:
            raise SessionError("session_locked", f"Session {id!r} is open already.")
        callbacks = Callbacks(self._connection, self._host.threads)
        params = {**declare_agent(callbacks, options), "sessionId": id, "events": []}
        params["hostAdapters"] += self._store(options.get("store"))["hostAdapters"]
        session = sessions[id] = AsyncSession(id, callbacks, self._host.forget)
        try:
            opened = await self._connection.request("session/open", params)
        except BaseException as error:
            if not isinstance(error, Exception):
                self._connection.notify("session/close", {"sessionId": id})
            self._host.forget(session)
            raise
        session.suspended = [session.lane(name) for name in opened["suspended"]]
        session.problems = opened.get("problems", [])
        return session

    async def start_pool(self, agent: AgentSource, **options: Unpack[PoolOptions]) -> AsyncPool:
        """Starts the store's pool, whose runs finish by themselves. `agent` may be a function of a session's id."""
        check_options("start_pool", options, PoolOptions)
        if isinstance(agent, Mapping):
            check_options("An agent", agent, Agent)
        host = PoolHost(self._connection, self._host.threads, agent, options.pop("on_problem", None))
        return await self._open_pool("pool/start", host, {**on_wire(options), **self._store(options.get("store"))})

    async def connect_pool(self, *, store: str | None = None) -> AsyncPool:
        """A client of the pool of a PostgreSQL store, whose workers run elsewhere."""
        return await self._open_pool("pool/connect", PoolHost(self._connection, self._host.threads), {"store": store})

    async def _open_pool(self, method: str, host: PoolHost, params: Json) -> AsyncPool:
        if self._host.pool and not self._host.pool._host.is_closed:
            raise AgentHarnessError("invalid_argument", "This server has a pool already. Close it, or start another.")
        # It is set before the request, since a pool asks for agents as soon as it finds open runs.
        pool = self._host.pool = AsyncPool(host)
        try:
            await self._connection.request(method, params)
        except BaseException:
            await _close_quietly(pool)
            raise
        return pool

    async def list_sessions(self, *, store: str | None = None) -> list[Json]:
        """The `id` and `updatedAt` of every stored session."""
        return list(await self._connection.request("session/list", self._store(store)))

    async def delete_session(self, id: str, *, store: str | None = None) -> None:
        """Deletes a session that is not open."""
        await self._connection.request("session/delete", {"sessionId": id, **self._store(store)})

    async def import_session(self, pieces: Iterable[Json], id: str | None = None, *, store: str | None = None) -> str:
        """Makes a new session from what `export` gave, and returns its id."""
        id, source = uuid.uuid4().hex if id is None else id, iter(pieces)
        if id in self._host.imports:
            raise SessionError("session_locked", f"Session {id!r} is being imported already.")
        self._host.imports[id] = lambda: list(itertools.islice(source, _IMPORT_PAGE))
        try:
            await self._connection.request("session/import", {"sessionId": id, **self._store(store)})
        finally:
            del self._host.imports[id]
        return id

    async def close(self) -> None:
        """Closes the pool and the sessions, giving running tools 10 seconds, and waits for the server to exit."""
        if not self._started:
            return
        pools = [self._host.pool] if self._host.pool else []
        try:
            await asyncio.gather(*map(_close_quietly, self._host.sessions.values()), *map(_close_quietly, pools))
        finally:
            await self._started.close()
            await self._host.release()

    @property
    def _connection(self) -> Connection:
        if not self._started:
            raise RuntimeError("The server has not been started. Use `async with AsyncBelay() as belay`.")
        return self._started

    def _store(self, store: str | None) -> Json:
        return {"hostAdapters": ["storage"] if self._host.storage and store is None else [], "store": store}


async def _close_quietly(held: AsyncSession | AsyncPool) -> None:
    # Whatever stopped it has been raised to the calls that it affected.
    with contextlib.suppress(BelayError):
        await held.close()


class _Host:
    """Hands what the server sends to the session or the pool that it concerns."""

    def __init__(self, storage: Storage | None) -> None:
        self.sessions: dict[str, AsyncSession] = {}
        self.pool: AsyncPool | None = None
        self.imports: dict[str, Callable[[], list[Json]]] = {}
        self.threads = ThreadPoolExecutor(_MAX_THREADS, "belay")
        self._storage_thread = ThreadPoolExecutor(1, "belay-storage")
        self.storage = None if storage is None else StorageCallbacks(storage, self._storage_thread)
        self._releasing: asyncio.Future[None] | None = None

    async def answer(self, method: str, params: Json, cancelled: threading.Event) -> Any:
        if self.storage and method.startswith("storage/"):
            return await self.storage.answer(method, params)
        if method == "import/read":
            return await invoke(self.threads, self.imports[params["sessionId"]])
        if self.pool and method == "pool/agent":
            return await self.pool._host.declare(params["sessionId"])
        # A session that the pool holds can be open for reading too, and only an export calls back then.
        pooled = self.pool and method != "export/write" and self.pool._host.held.get(params["sessionId"])
        return await (pooled or self.sessions[params["sessionId"]]._callbacks).answer(method, params, cancelled)

    def hear(self, method: str, params: Json) -> None:
        if method in ("event", "watch/event") and (session := self.sessions.get(params["sessionId"])):
            session._subscriptions.hear(params)
        elif self.pool and method.startswith("pool/"):
            self.pool._host.hear(method, params)

    def lost(self, error: ServerError) -> None:
        for session in list(self.sessions.values()):
            session._end(error)
        if self.pool:
            self.pool._host.end(error)
        if self.storage:
            self._releasing = asyncio.ensure_future(self.storage.release())

    def forget(self, session: AsyncSession) -> None:
        if self.sessions.get(session.id) is session:
            del self.sessions[session.id]

    async def release(self) -> None:
        if self._releasing:
            await asyncio.wait([self._releasing])
        if self.storage:
            await self.storage.release()
        self.threads.shutdown(wait=False)
        self._storage_thread.shutdown(wait=False)
