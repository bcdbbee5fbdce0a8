"""What a pool tells of its sessions."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ._outcome import Usage
from ._values import Json
from .types import WaitReason

SessionState = Literal["running", "waiting", "idle"]


@dataclass(frozen=True)
class SessionSummary:
    """Where a session stands."""

    id: str
    state: SessionState
    updated_at: datetime
    wake_at: datetime | None
    reason: WaitReason | None
    """Why it waits."""
    last_status: str | None
    """The status of its last outcome."""
    usage: Usage
    error: str | None
    """Why it could not be read."""


@dataclass(frozen=True)
class SessionPage:
    """Sessions, newest first. Pass `cursor` on to get more; it is None on the last page."""

    sessions: list[SessionSummary]
    cursor: str | None


@dataclass(frozen=True)
class PendingItem:
    """A call that needs a person."""

    kind: Literal["approval", "signal", "uncertain"]
    session_id: str
    lane: str
    call_id: str
    tool_name: str
    args: Json
    reason: str | None
    name: str | None
    """The signal that it waits for."""
    data: Any
    rejected: str | None
    """Why the last value that came did not fit."""
    repeats: str | None
    """The id of the uncertain call that it would repeat."""
    expires_at: datetime | None
    steps: tuple[str, ...]
    """Its steps that are uncertain."""


@dataclass(frozen=True)
class PendingPage:
    """Calls that need a person. Pass `cursor` on to get more; it is None on the last page."""

    items: list[PendingItem]
    cursor: str | None
