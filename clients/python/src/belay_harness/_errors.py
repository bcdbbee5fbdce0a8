"""What the server's refusals become, and what your code can raise to the server."""

import asyncio
import logging
from collections.abc import Mapping
from typing import Any, Literal

LOG = logging.getLogger("belay_harness")


class BelayError(Exception):
    """The base of every error. `code` is stable; the message is for people and may change."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class AgentHarnessError(BelayError):
    """The harness refused a call, or a run failed."""


class SessionError(BelayError):
    """A session or its storage refused a call."""


class FileError(BelayError):
    """A file could not be read or written."""


class ExecutionError(BelayError):
    """A command could not run to its end."""


class CompactionError(BelayError):
    """A compaction was refused, or its summary could not be made."""


class BranchSummaryError(BelayError):
    """The summary of a branch could not be made."""


class RpcError(BelayError):
    """The server could not take a message, as when a parameter is wrong."""


class UnknownOptionError(RpcError, TypeError):
    """A call was given an option that it does not have. It is a `TypeError`, as for any other function."""


class ServerError(BelayError):
    """The server could not be started, or died during the call. The next call starts another."""


class ToolError(Exception):
    """Raise it from a tool that knows that nothing happened. Any other exception leaves the effect unknown."""


class CallStopped(asyncio.CancelledError):
    """Unwinds a tool whose run has suspended, or whose step is uncertain. `except Exception` does not catch it."""


class Uncertain(Exception):
    """Makes a call uncertain even if its tool is `replay="safe"`. A repeat of the call then needs approval."""


class ModelError(Exception):
    """Raise it from your model to say what should follow. Any other exception is `fatal`."""

    def __init__(
        self,
        kind: Literal["transient", "overflow", "too_large", "refused", "fatal"],
        message: str,
        *,
        retry_after_ms: float | None = None,
        context_window: int | None = None,
    ) -> None:
        super().__init__(message)
        self.failure = {"kind": kind, "retryAfterMs": retry_after_ms, "contextWindow": context_window}


_CLASSES = {
    error.__name__: error
    for error in (AgentHarnessError, SessionError, FileError, ExecutionError, CompactionError, BranchSummaryError)
}
_FILE_CODES: dict[type, str] = {
    FileNotFoundError: "not_found",
    IsADirectoryError: "not_a_file",
    NotADirectoryError: "not_a_directory",
    PermissionError: "permission_denied",
}


def from_wire(info: Mapping[str, Any]) -> BelayError:
    """The exception for an error's `name`, `code` and `message`."""
    return _CLASSES.get(info.get("name", ""), RpcError)(info.get("code", "internal"), info["message"])


def to_wire(error: BaseException) -> dict[str, Any]:
    """The error response for what a tool, a hook or a port raised."""
    data: Mapping[str, Any]
    if isinstance(error, ModelError):
        data = error.failure
    elif isinstance(error, ToolError):
        data = {"notRun": True}
    elif isinstance(error, Uncertain):
        data = {"uncertain": True}
    else:
        data = {"code": error.code if isinstance(error, BelayError) else _FILE_CODES.get(type(error))}
    is_ours = isinstance(error, BelayError | ModelError | ToolError | Uncertain)
    message = str(error) if is_ours else f"{type(error).__name__}: {error}"
    return {"code": -32000, "message": message, "data": data}


def log_failure(what: str, error: BaseException) -> None:
    """Only the message reaches the model, so the traceback is logged, unless the exception is an answer."""
    is_answer = isinstance(error, BelayError | ModelError | ToolError | asyncio.CancelledError)
    if not is_answer and not (what.startswith("fileSystem/") and type(error) in _FILE_CODES):
        LOG.error("%s failed.", what, exc_info=error)
