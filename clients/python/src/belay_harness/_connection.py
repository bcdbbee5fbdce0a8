"""JSON-RPC in both directions with a child process, one message a line."""

import asyncio
import contextlib
import itertools
import json
import os
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from ._errors import LOG, RpcError, ServerError, ToolError, from_wire
from ._process import Process
from ._request import Request
from ._values import Json, to_json_text

_MAX_MESSAGE_BYTES = 64 * 1024 * 1024
_EXIT_SECONDS = 10


class Listener(Protocol):
    """Takes what the server sends unasked."""

    def answer(self, connection: "Connection", request: Request) -> None: ...
    def hear(self, method: str, params: Json) -> None: ...
    def lost(self, error: ServerError) -> None: ...


class Connection:
    """One server process. Other threads may call only `notify_soon`."""

    def __init__(
        self, command: Sequence[str], listener: Listener, env: Mapping[str, str], cwd: str | os.PathLike[str] | None
    ) -> None:
        self.loop = asyncio.get_running_loop()
        self.process = Process(lambda line: self._receive(json.loads(line.decode())))
        self.error: ServerError | None = None
        """Why nothing more can be sent."""
        self.has_died = False
        """Whether it ended without being asked to."""
        self._listener = listener
        self._ids = itertools.count(1)
        self._waiting: dict[int, tuple[asyncio.Future[Any], Callable[[Any], Any] | None]] = {}
        self._answering: dict[int, Request] = {}
        self.ended = self.loop.create_task(self._run(command, env, cwd))
        _LIVE.add(self)

    def request(self, method: str, params: Json, convert: Callable[[Any], Any] | None = None) -> "asyncio.Future[Any]":
        """Sends at once. `convert` sees the result before any later message. Cancelling the future ends the wait."""
        if self.error:
            raise ServerError(self.error.code, self.error.message)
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
            self.process.write(line)
            return
        # A tool's thread may outlast the loop.
        with contextlib.suppress(RuntimeError):
            self.loop.call_soon_threadsafe(self.process.write, line)

    async def close(self) -> None:
        """Closes the server's stdin, and waits for it to exit."""
        self.error = self.error or ServerError("closed", "This client is closed.")
        self.process.close_stdin()
        try:
            await asyncio.wait([self.ended], timeout=_EXIT_SECONDS)
        finally:
            self.process.stop(at_once=True)
        if self.process.pid:
            await self.process.exited.wait()

    def _send(self, message: Json) -> None:
        self.process.write(_encode(message))

    async def _run(self, command: Sequence[str], env: Mapping[str, str], cwd: str | os.PathLike[str] | None) -> None:
        process = self.process
        try:
            await process.start(command, env, cwd)
            if self.error:
                process.close_stdin()
            self._end(ServerError("server_gone", f"The Belay server {await _fate_of(process)}."), has_died=True)
        except Exception as error:
            self._end(ServerError("spawn_failed", f"Could not start the Belay server with {command[0]}: {error}"), True)
        except asyncio.CancelledError:
            # The loop is shutting down, so the server must not go on with its runs.
            process.silent.set()
            process.stop(at_once=False)
            self._end(ServerError("server_gone", "The Belay server is no longer being listened to."), has_died=False)
            raise

    def _end(self, error: ServerError, has_died: bool) -> None:
        self.process.close_stdin()
        self.has_died = has_died and not self.error
        self.error = error = self.error or error
        for future, _ in self._waiting.values():
            if not future.done():
                future.set_exception(ServerError(error.code, error.message))
        for request in self._answering.values():
            request.cancel()
        self._listener.lost(error)

    def _receive(self, message: Json) -> None:
        method, id = message.get("method"), message.get("id")
        if method is None:
            self._settle(id, message)
        elif method == "$/cancelRequest":
            if request := self._answering.get(message["params"]["id"]):
                request.cancel()
        elif id is None:
            self._listener.hear(method, message["params"])
        else:
            request = self._answering[id] = Request(
                method, message["params"], lambda end: self._send({"id": id, **end})
            )
            request.on_end.append(lambda: self._answering.pop(id))
            try:
                self._listener.answer(self, request)
            except Exception as error:
                request.fail(error)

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


async def _fate_of(process: Process) -> str:
    """Waits for the server's last message, and then says what became of it."""
    await process.silent.wait()
    if process.bad_line is not None:
        process.stop(at_once=True)
        return f"printed {process.bad_line[:80]!r}, which is not its protocol. Check the command that starts it"
    await process.exited.wait()
    return f"exited with status {process.status}"


def _encode(message: Json) -> bytes:
    line = to_json_text({"jsonrpc": "2.0", **message})
    if len(line) > _MAX_MESSAGE_BYTES:
        raise RpcError("message_too_large", "A message is over the limit of 64 MiB. Send less at a time.")
    return f"{line}\n".encode()


_LIVE: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def _disown() -> None:
    """A forked child would hold each server's pipes open, and so keep it alive after we are gone."""
    for connection in _LIVE:
        connection.error = ServerError("closed", "This client belongs to the parent process. Start another.")
        connection.has_died = False
        connection.process.disown()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown)
