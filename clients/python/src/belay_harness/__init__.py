"""Agents whose runs survive crashes. `Belay` and `AsyncBelay` start a server and open sessions on it."""

from ._blocking import Belay, Events, Lane, Run, Session, Watch
from ._client import AsyncBelay
from ._errors import (
    AgentHarnessError,
    BelayError,
    BranchSummaryError,
    CompactionError,
    ExecutionError,
    FileError,
    ModelError,
    RpcError,
    ServerError,
    SessionError,
    ToolError,
    Uncertain,
)
from ._events import AsyncEvents, AsyncRun, AsyncWatch, Event
from ._lane import AsyncLane
from ._options import Budget, HookName, Model, ThinkingLevel
from ._outcome import Call, Outcome, UncertainCall, Usage
from ._ports import FileSystem, HostModel, Progress, Shell, Storage, StorageHandle
from ._session import AsyncSession
from ._tools import Recovery, Subagent, Tool, ToolContext, ToolResult, tool

__all__ = [
    "AgentHarnessError", "AsyncBelay", "AsyncEvents", "AsyncLane", "AsyncRun", "AsyncSession", "AsyncWatch", "Belay",
    "BelayError", "BranchSummaryError", "Budget", "Call", "CompactionError", "Event", "Events", "ExecutionError",
    "FileError", "FileSystem", "HookName", "HostModel", "Lane", "Model", "ModelError", "Outcome", "Progress",
    "Recovery", "RpcError", "Run", "ServerError", "Session", "SessionError", "Shell", "Storage", "StorageHandle",
    "Subagent", "ThinkingLevel", "Tool", "ToolContext", "ToolError", "ToolResult", "Uncertain", "UncertainCall",
    "Usage", "Watch", "tool",
]  # fmt: skip
