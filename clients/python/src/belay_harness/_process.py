"""A child process that prints one message a line."""

import asyncio
import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

_READ_BYTES = 64 * 1024


class Process(asyncio.SubprocessProtocol):
    """Hands over each line as it arrives. A stream reader would cost every message another turn of the event loop.

    What is written while it starts is kept.
    """

    def __init__(self, take: Callable[[bytes], None]) -> None:
        self.exited = asyncio.Event()
        self.silent = asyncio.Event()
        """Set when no more lines will be taken."""
        self.bad_line: bytes | None = None
        """The line that `take` raised at."""
        self._take = take
        self._transport: asyncio.SubprocessTransport | None = None
        self._stdin: asyncio.WriteTransport | None = None
        self._early: list[bytes] = []
        self._pieces: list[bytes] = []

    async def start(self, command: Sequence[str], env: Mapping[str, str], cwd: str | os.PathLike[str] | None) -> None:
        # In a session of its own, the server gets no Ctrl-C. It ends when its pipes close, however we end.
        await asyncio.get_running_loop().subprocess_exec(
            lambda: self, *command, stderr=None, env=env, cwd=cwd, start_new_session=True
        )

    @property
    def pid(self) -> int:
        return self._transport.get_pid() if self._transport else 0

    @property
    def status(self) -> int | None:
        return self._transport.get_returncode() if self._transport else None

    def write(self, data: bytes) -> None:
        if not self._stdin:
            self._early.append(data)
        elif not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        if self._stdin:
            self._stdin.close()

    def stop(self, *, at_once: bool) -> None:
        if self._transport and self.status is None:
            with contextlib.suppress(ProcessLookupError):
                self._transport.kill() if at_once else self._transport.terminate()

    def disown(self) -> None:
        """Lets go of the pipes in a forked child, without a word to the event loop that it shares with its parent."""
        for descriptor in (0, 1):
            transport = self._transport and self._transport.get_pipe_transport(descriptor)
            pipe = transport and transport.get_extra_info("pipe")
            if pipe and not pipe.closed:
                with open(os.devnull, "r+b") as nowhere:
                    os.dup2(nowhere.fileno(), pipe.fileno(), inheritable=False)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        stdout: Any = self._transport.get_pipe_transport(1)
        with contextlib.suppress(AttributeError):
            # asyncio allocates 256 KiB for each read, which is so much that malloc maps and unmaps it every time.
            stdout.max_size = _READ_BYTES
            # It would also hand over what it has read only in the loop's next turn.
            stdout.get_protocol().data_received = partial(self.pipe_data_received, 1)
        self.write(b"".join(self._early))
        self._early.clear()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            line = b"".join([*self._pieces, end])
            self._pieces.clear()
            if self.silent.is_set():
                return
            try:
                self._take(line)
            except Exception:
                self.bad_line = line
                self.silent.set()
        if rest:
            self._pieces.append(rest)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.silent.set()

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._transport:
            self._transport.close()
