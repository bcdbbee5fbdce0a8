"""A server, and the sessions that are open on it."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict, cast

from typing_extensions import Self, Unpack

from ._agent import Agent, declare_agent, declare_pool_agent
from ._callbacks import Callbacks
from ._connection import Connection
from ._errors import AgentHarnessError, BelayError, ServerError, SessionError
from ._host import Host
from ._link import SessionLink
from ._locate import Command, find_command
from ._options import Path, check_options, on_wire
from ._pool import AsyncPool, PoolOptions
from ._pool_link import AgentSource, PoolLink
from ._ports import Storage
from ._server import Server
from ._session import AsyncSession
from ._values import Json, id_or_new

_PROTOCOL_VERSION = 1
_IMPORT_PAGE = 16


class ServerOptions(TypedDict, total=False):
    command: Command
    """What runs Belay. Default: `BELAY_COMMAND`, the wheel's server, `belay` on the PATH, or the package's clone."""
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
        options = cast(ServerOptions, {name: value for name, value in options.items() if value is not None})
        if "store" in options and "storage" in options:
            raise TypeError("Give either store or storage, and not both.")
        self._options = options
        self._host = Host(options.get("storage"))
        self._started: Server | None = None
        self._sessions: dict[str, AsyncSession] = {}

    async def __aenter__(self) -> Self:
        options = self._options
        if self._started:
            raise RuntimeError("This server has been started already. Make another.")
        # In the environment, a store's password is not shown to other users.
        store = {"BELAY_STORE": options["store"]} if "store" in options else {}
        env = {**os.environ, **options.get("env", {}), **store}
        command = [*find_command(options.get("command"), env), "rpc", "--framing", "lines", *options.get("args", ())]
        command += [f"--extension={os.fspath(file)}" for file in options.get("extensions", ())]
        self._started = Server(lambda: Connection(command, self._host, env, options.get("cwd")))
        try:
            spoken = (await self._started.latest.request("initialize", {}))["protocolVersion"]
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
        """The process id of the server or, while the next one starts, 0."""
        return self._server.latest.process.pid

    async def open(self, id: str | None = None, **options: Unpack[OpenOptions]) -> AsyncSession:
        """Opens a session as its one writer, and creates it if it is new. It starts nothing: see `suspended`."""
        check_options("open", options, OpenOptions)
        id = id_or_new(id)
        if id in self._sessions:
            raise SessionError("session_locked", f"Session {id!r} is open already.")
        callbacks = Callbacks(self._host.threads)
        declared = declare_agent(callbacks, options)
        declared["hostAdapters"] += self._store(options.get("store"))["hostAdapters"]
        link = self._host.sessions[id] = SessionLink(self._server, id, callbacks, declared)
        session = self._sessions[id] = AsyncSession(link, lambda: (self._sessions.pop(id), self._host.sessions.pop(id)))
        try:
            opened = await link.request("session/open", link.declared)
        except BaseException as error:
            if not isinstance(error, Exception):
                self._server.latest.notify("session/close", {"sessionId": id})
            session._end()
            raise
        session.suspended = [session.lane(name) for name in opened["suspended"]]
        session.problems = opened.get("problems", [])
        return session

    async def start_pool(self, agent: AgentSource, **options: Unpack[PoolOptions]) -> AsyncPool:
        """Starts the store's pool, whose runs finish by themselves. `agent` may be a function of a session's id."""
        check_options("start_pool", options, PoolOptions)
        if not callable(agent):
            # Found only when a session is taken up, a mistake would fail the runs that are open.
            declare_pool_agent(Callbacks(self._host.threads), agent)
        link = PoolLink(self._server, self._host.threads, agent, options.pop("on_problem", None))
        return await self._open_pool("pool/start", link, {**on_wire(options), **self._store(options.get("store"))})

    async def connect_pool(self, *, store: str | None = None) -> AsyncPool:
        """A client of the pool of a PostgreSQL store, whose workers run elsewhere."""
        return await self._open_pool("pool/connect", PoolLink(self._server, self._host.threads), {"store": store})

    async def _open_pool(self, method: str, link: PoolLink, params: Json) -> AsyncPool:
        if self._host.pool and not self._host.pool.is_closed:
            raise AgentHarnessError("invalid_argument", "This server has a pool already. Close it, or start another.")
        # It is set before the request, since a pool asks for agents as soon as it finds open runs.
        self._host.pool = link
        try:
            await link.start(method, params)
        except BaseException:
            await _close_quietly(AsyncPool(link))
            raise
        return AsyncPool(link)

    async def list_sessions(self, *, store: str | None = None) -> list[Json]:
        """The `id` and `updatedAt` of every stored session."""
        return list(await self._server.connection().request("session/list", self._store(store)))

    async def delete_session(self, id: str, *, store: str | None = None) -> None:
        """Deletes a session that is not open."""
        await self._server.connection().request("session/delete", {"sessionId": id, **self._store(store)})

    async def import_session(self, pieces: Iterable[Json], id: str | None = None, *, store: str | None = None) -> str:
        """Makes a new session from what `export` gave, and returns its id."""
        id, source = id_or_new(id), iter(pieces)
        if id in self._host.imports:
            raise SessionError("session_locked", f"Session {id!r} is being imported already.")
        self._host.imports[id] = lambda: list(itertools.islice(source, _IMPORT_PAGE))
        try:
            await self._server.connection().request("session/import", {"sessionId": id, **self._store(store)})
        finally:
            del self._host.imports[id]
        return id

    async def close(self) -> None:
        """Closes the pool and the sessions, giving running tools 10 seconds, and waits for the server to exit."""
        if not self._started:
            return
        pools = [AsyncPool(self._host.pool)] if self._host.pool else []
        try:
            await asyncio.gather(*map(_close_quietly, self._sessions.values()), *map(_close_quietly, pools))
        finally:
            await self._started.close()
            await self._host.close()

    @property
    def _server(self) -> Server:
        if not self._started:
            raise RuntimeError("The server has not been started. Use `async with AsyncBelay() as belay`.")
        return self._started

    def _store(self, store: str | None) -> Json:
        return {"hostAdapters": ["storage"] if self._host.storage and store is None else [], "store": store}


async def _close_quietly(held: AsyncSession | AsyncPool) -> None:
    # Whatever stopped it has been raised to the calls that it affected.
    with contextlib.suppress(BelayError):
        await held.close()
