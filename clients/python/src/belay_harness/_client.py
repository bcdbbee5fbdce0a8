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

from ._callbacks import AnyModel, Callbacks, Hook, StorageCallbacks, invoke
from ._connection import Connection, Json
from ._errors import BelayError, ServerError, SessionError
from ._locate import Command, find_command
from ._options import HookName, Path, SessionOptions, check_options, on_wire
from ._ports import FileSystem, Shell, Soon, Storage
from ._session import AsyncSession
from ._tools import AnyTool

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


class OpenOptions(SessionOptions, total=False):
    model: AnyModel
    """Default: the one that the session last ran with, or else the one whose key is in the environment."""
    models: Sequence[AnyModel]
    """How to reach other models that the session has stored."""
    tools: Sequence[AnyTool]
    hooks: Mapping[HookName, Hook]
    system_prompt: str | Callable[[Json], Soon[str]]
    """A function is called before each request, with the `lane`."""
    should_stop_after_turn: Callable[[Json], Soon[bool]]
    file_system: FileSystem
    shell: Shell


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
        params = {**self._declare(callbacks, {**options}), "sessionId": id, "events": []}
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
        """Closes every session, which gives running tools 10 seconds, and waits for the server to exit."""
        if not self._started:
            return
        try:
            await asyncio.gather(*map(_close_quietly, list(self._host.sessions.values())))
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

    def _declare(self, callbacks: Callbacks, options: Json) -> Json:
        """Keeps the options that are code, and tells the server of them."""
        options = {name: value for name, value in options.items() if value is not None}
        params = self._store(options.pop("store", None))
        if "tools" in options:
            params |= callbacks.declare_tools(options.pop("tools"))
        params["models"] = [callbacks.declare_model(model) for model in options.pop("models", ())]
        if "model" in options:
            params |= callbacks.declare_model(options.pop("model"))
        callbacks.hooks.update(options.pop("hooks", {}))
        params["hooks"] = list(callbacks.hooks)
        callbacks.file_system, callbacks.shell = options.pop("file_system", None), options.pop("shell", None)
        ports = {"fileSystem": callbacks.file_system, "shell": callbacks.shell}
        params["hostAdapters"] += [name for name, port in ports.items() if port is not None]
        if callable(options.get("system_prompt")):
            callbacks.functions["host/systemPrompt"] = options.pop("system_prompt")
            params["dynamicSystemPrompt"] = True
        if "should_stop_after_turn" in options:
            callbacks.functions["host/shouldStopAfterTurn"] = options.pop("should_stop_after_turn")
            params["shouldStopAfterTurn"] = True
        return params | on_wire(options)


async def _close_quietly(session: AsyncSession) -> None:
    # Whatever stopped the session has been raised to the calls that it affected.
    with contextlib.suppress(BelayError):
        await session.close()


class _Host:
    """Hands what the server sends to the session that it concerns."""

    def __init__(self, storage: Storage | None) -> None:
        self.sessions: dict[str, AsyncSession] = {}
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
        return await self.sessions[params["sessionId"]]._callbacks.answer(method, params, cancelled)

    def hear(self, method: str, params: Json) -> None:
        if method in ("event", "watch/event") and (session := self.sessions.get(params["sessionId"])):
            session._subscriptions.hear(params)

    def lost(self, error: ServerError) -> None:
        for session in list(self.sessions.values()):
            session._end(error)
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
