"""Agents whose runs survive crashes. `Belay` and `AsyncBelay` start a server and open sessions on it."""

from ._agent import Agent
from ._blocking import Belay, Lane, Session
from ._blocking_events import Events, Run, Watch
from ._blocking_pool import Pool, PoolLane, PoolRun
from ._catalogue import PendingItem, PendingPage, SessionPage, SessionSummary
from ._client import AsyncBelay
from ._errors import (
    AgentHarnessError,
    BelayError,
    BranchSummaryError,
    CallStopped,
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
from ._events import AsyncEvents, AsyncRun, AsyncWatch
from ._hooks import Hooks
from ._lane import AsyncLane
from ._options import Budget, HookName, Model, ThinkingLevel
from ._outcome import BackgroundCall, Call, Outcome, UncertainCall, Usage, Wait
from ._pool import AsyncPool
from ._pool_lane import AsyncPoolLane, AsyncPoolRun
from ._ports import FileSystem, HostModel, Progress, Shell, Storage, StorageHandle
from ._session import AsyncSession
from ._shape import Event
from ._tools import Subagent, Tool, ToolContext, ToolResult, tool
from ._waits import Recovery, Step

__all__ = [
    "Agent", "AgentHarnessError", "AsyncBelay", "AsyncEvents", "AsyncLane", "AsyncPool", "AsyncPoolLane",
    "AsyncPoolRun", "AsyncRun", "AsyncSession", "AsyncWatch", "BackgroundCall", "Belay", "BelayError",
    "BranchSummaryError", "Budget", "Call", "CallStopped", "CompactionError", "Event", "Events", "ExecutionError",
    "FileError", "FileSystem", "HookName", "Hooks", "HostModel", "Lane", "Model", "ModelError", "Outcome",
    "PendingItem", "PendingPage", "Pool", "PoolLane", "PoolRun", "Progress", "Recovery", "RpcError", "Run",
    "ServerError", "Session", "SessionError", "SessionPage", "SessionSummary", "Shell", "Step", "Storage",
    "StorageHandle", "Subagent", "ThinkingLevel", "Tool", "ToolContext", "ToolError", "ToolResult", "Uncertain",
    "UncertainCall", "Usage", "Wait", "Watch", "tool",
]  # fmt: skip
