"""What you can supply in place of the server's own. Any method may be `async`; the others run on threads."""

import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Protocol, TypeAlias, TypeVar

from ._connection import Connection
from ._values import Json
from .types import ModelRequest

T = TypeVar("T")
Soon: TypeAlias = Awaitable[T] | T


class Progress:
    """What a model or a shell gets while it works."""

    def __init__(self, connection: Connection, method: str, stream_id: int, cancelled: threading.Event) -> None:
        self.cancelled = cancelled
        """Set when the work is no longer wanted. A coroutine is cancelled too."""
        self._connection = connection
        self._method = method
        self._stream_id = stream_id

    def update(self, text: str = "", kind: Literal["text", "thinking", "toolcall"] = "text") -> None:
        """Reports a piece of the reply or of the output. Without one, it only shows that the work is alive."""
        piece = (
            {"text": text} if self._method == "shell/output" else {"delta": {"type": f"{kind}_delta", "delta": text}}
        )
        self._connection.notify_soon(self._method, {"streamId": self._stream_id, **piece})


@dataclass(frozen=True)
class HostModel:
    """Your own model. A reply is a string, `{"text", "tool_calls"}` or `{"content", "stop_reason", "usage"}`."""

    generate: Callable[[ModelRequest, Progress], Soon[str | Json]]
    """Makes one attempt at a request. Raise `ModelError` to have it retried."""
    _: KW_ONLY
    id: str = "model"
    context_window: int | None = None
    priced: bool | None = None
    """Its usage comes with a `cost`, as a dollar budget needs."""
    submit: Callable[[ModelRequest, Progress], Any] | None = None
    """Starts a deferred request, and returns a handle in JSON for `poll` and `cancel`."""
    poll: Callable[[Any, Progress], Soon[Json]] | None = None
    """Returns `{"status": "pending"}`, `{"status": "done", "reply": …}` or `{"status": "failed", "failure": …}`."""
    cancel: Callable[[Any, Progress], object] | None = None


class StorageHandle(Protocol):
    """An open session's log. An item is `{"seq", "stream", "key"?, "body"}`."""

    def append(self, items: list[Json], expected_seq: int, sync: bool) -> Soon[None]:
        """Adds all or none. Raises `session_fenced` unless the log ends at `expected_seq`. `sync` means to disk."""

    def read(
        self, *, limit: int, stream: str | None, after: int | None, before: int | None, reverse: bool
    ) -> Soon[Sequence[Json]]:
        """Items in order of `seq`, between exclusive bounds."""

    def latest(self, key_prefix: str) -> Soon[Sequence[Json]]:
        """The newest item of each key that starts with the prefix."""

    def close(self) -> Soon[None]:
        """Releases the lock."""


class Storage(Protocol):
    """A place for sessions. It refuses with `SessionError`, and its plain methods all run on one thread."""

    def open(self, session_id: str, read_only: bool) -> Soon[StorageHandle]:
        """A writer creates the session and locks it, or raises `session_locked`. A reader: `session_not_found`."""

    def list(self) -> Soon[Sequence[Json]]:
        """Every session, as `{"id", "updatedAt"}` in Unix milliseconds."""

    def delete(self, session_id: str) -> Soon[None]:
        """Raises `session_locked` or `session_not_found`."""


class FileSystem(Protocol):
    """Files, by paths that are absolute or relative to the session's `cwd`. It raises `OSError` or `FileError`."""

    def read_file(self, path: str, offset: int, length: int | None) -> Soon[bytes]:
        """At most `length` bytes from `offset`."""

    def write_file(self, path: str, data: bytes) -> Soon[object]:
        """Creates or replaces a file, and creates its directories."""

    def stat(self, path: str) -> Soon[Json]:
        """`{"type": "file" | "directory" | "other", "size"}`, symlinks followed."""

    def read_dir(self, path: str) -> Soon[Sequence[Json]]:
        """`{"name", "type"}` for each child, where the type may also be `symlink`."""

    def real_path(self, path: str) -> Soon[str]:
        """The absolute path with every symlink resolved. It need not exist."""


Shell = Callable[[str, Progress], Soon[int]]
"""Runs a command, reports its output and returns its exit status. A timeout or an abort cancels it.

An exception leaves the command uncertain, unless it is `ExecutionError("spawn_failed", …)`.
"""
