"""JSON-RPC in both directions with a child process, one message a line."""

import asyncio
import contextlib
import itertools
import json
import logging
import os
import sys
import threading
import weakref
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Protocol

from ._errors import RpcError, ServerError, ToolError, from_wire, to_wire
from ._values import to_json_text

Json = dict[str, Any]

_MAX_MESSAGE_BYTES = 64 * 1024 * 1024
_EXIT_SECONDS = 10
LOG = logging.getLogger("belay_harness")


class Listener(Protocol):
    """Takes what the server sends unasked."""

    def answer(self, method: str, params: Json, cancelled: threading.Event) -> Awaitable[Any]: ...
    def hear(self, method: str, params: Json) -> None: ...
    def lost(self, error: ServerError) -> None: ...


class Connection:
    """A running server. Only `notify_soon` may be called from another thread."""

    def __init__(self, process: asyncio.subprocess.Process, listener: Listener) -> None:
        assert process.stdin and process.stdout
        self.process = process
        self.loop = asyncio.get_running_loop()
        self._stdin = process.stdin
        self._listener = listener
        self._ids = itertools.count(1)
        self._waiting: dict[int, tuple[asyncio.Future[Any], Callable[[Any], Any] | None]] = {}
        self._answering: dict[int, tuple[asyncio.Task[None], threading.Event]] = {}
        self._error: ServerError | None = None
        self._reader = self.loop.create_task(self._read(process.stdout))
        _LIVE.add(self)

    @classmethod
    async def start(
        cls, command: Sequence[str], listener: Listener, env: Mapping[str, str], cwd: str | os.PathLike[str] | None
    ) -> "Connection":
        pipe = asyncio.subprocess.PIPE
        try:
            # In a session of its own, the server gets no Ctrl-C. It ends when its stdin closes, however we end.
            process = await asyncio.create_subprocess_exec(
                *command, stdin=pipe, stdout=pipe, env=env, cwd=cwd, limit=sys.maxsize // 4, start_new_session=True
            )
        except OSError as error:
            raise ServerError("spawn_failed", f"Could not start the Belay server with {command[0]}: {error}") from error
        return cls(process, listener)

    @property
    def is_open(self) -> bool:
        return self._error is None

    def request(self, method: str, params: Json, convert: Callable[[Any], Any] | None = None) -> "asyncio.Future[Any]":
        """Sends at once. `convert` sees the result before any later message. Cancelling the future ends the wait."""
        if self._error:
            raise ServerError(self._error.code, self._error.message)
        id = next(self._ids)
        self._send({"id": id, "method": method, "params": params})
        future = self.loop.create_future()
        future.add_done_callback(lambda _: self.notify("$/cancelRequest", {"id": id}) if future.cancelled() else None)
        self._waiting[id] = future, convert
        return future

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    def notify_soon(self, method: str, params: Json) -> None:
        line = _encode({"method": method, "params": params})
        if asyncio._get_running_loop() is self.loop:
            self._write(line)
            return
        # A tool's thread may outlast the loop.
        with contextlib.suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self._write, line)

    async def close(self) -> None:
        """Closes the server's stdin, and waits for it to exit."""
        self._error = self._error or ServerError("closed", "This client is closed.")
        self._stdin.close()
        try:
            await asyncio.wait([self._reader], timeout=_EXIT_SECONDS)
        finally:
            self._kill()
        await self.process.wait()

    def _kill(self) -> None:
        if self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                self.process.kill()

    def _send(self, message: Json) -> None:
        self._write(_encode(message))

    def _write(self, line: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(line)

    async def _read(self, stdout: asyncio.StreamReader) -> None:
        problem = "is no longer being listened to"
        try:
            while (line := await stdout.readline()).endswith(b"\n"):
                self._receive(json.loads(line))
            problem = f"exited with status {await self.process.wait()}"
        except (ValueError, TypeError, AttributeError):
            problem = f"printed {line[:80]!r}, which is not its protocol. Check the command that starts it"
            self._kill()
        except asyncio.CancelledError:
            # The loop is shutting down, so the server must not go on with its runs.
            with contextlib.suppress(ProcessLookupError):
                self.process.terminate()
            raise
        finally:
            self._stdin.close()
            self._error = error = self._error or ServerError("server_gone", f"The Belay server {problem}.")
            for future, _ in self._waiting.values():
                if not future.done():
                    future.set_exception(ServerError(error.code, error.message))
            for id in list(self._answering):
                self._cancel(id)
            self._listener.lost(error)

    def _receive(self, message: Json) -> None:
        method, id = message.get("method"), message.get("id")
        if method is None:
            self._settle(id, message)
        elif method == "$/cancelRequest":
            self._cancel(message["params"]["id"])
        elif id is None:
            self._listener.hear(method, message["params"])
        else:
            cancelled = threading.Event()
            task = self.loop.create_task(self._answer(id, method, message["params"], cancelled))
            self._answering[id] = task, cancelled

    def _settle(self, id: Any, response: Json) -> None:
        future, convert = self._waiting.pop(id, (None, None))
        if id is None:
            # The refusal of a message that had no id of its own, such as a report of progress.
            LOG.warning("The Belay server refused a message: %s", response["error"]["message"])
        if future is None or future.cancelled():
            return
        try:
            if error := response.get("error"):
                if error.get("data", {}).get("notRun"):
                    raise ToolError(error["message"])
                raise from_wire({**error.get("data", {}), "message": error["message"]})
            future.set_result(convert(response["result"]) if convert else response["result"])
        except Exception as problem:
            future.set_exception(problem)

    def _cancel(self, id: int) -> None:
        if id in self._answering:
            task, cancelled = self._answering[id]
            cancelled.set()
            # A task that is cancelled before its first step would never answer.
            self.loop.call_soon(task.cancel)

    async def _answer(self, id: int, method: str, params: Json, cancelled: threading.Event) -> None:
        try:
            self._send({"id": id, "result": await self._listener.answer(method, params, cancelled)})
        except BaseException as error:
            if isinstance(error, GeneratorExit):
                raise
            # If the whole loop is being cancelled, stdin closes first, and the call stays open for the next server.
            self.loop.call_soon(self._send, {"id": id, "error": to_wire(error)})
        finally:
            del self._answering[id]


def _encode(message: Json) -> bytes:
    line = to_json_text({"jsonrpc": "2.0", **message})
    if len(line) > _MAX_MESSAGE_BYTES:
        raise RpcError("message_too_large", "A message is over the limit of 64 MiB. Send less at a time.")
    return f"{line}\n".encode()


_LIVE: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def _disown() -> None:
    """A forked child would hold each server's pipes open, and so keep it alive after we are gone."""
    for connection in _LIVE:
        connection._error = ServerError("closed", "This client belongs to the parent process. Start another.")
        for descriptor in (0, 1):
            transport = connection.process._transport.get_pipe_transport(descriptor)  # type: ignore[attr-defined]
            pipe = transport and transport.get_extra_info("pipe")
            if pipe and not pipe.closed:
                with open(os.devnull, "r+b") as nowhere:
                    os.dup2(nowhere.fileno(), pipe.fileno(), inheritable=False)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown)
