"""What a pool tells of its sessions."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from ._outcome import Usage, to_usage
from ._values import Json, time_of, to_datetime

SessionState = Literal["running", "waiting", "idle"]


@dataclass(frozen=True)
class SessionSummary:
    """Where a session stands."""

    id: str
    state: SessionState
    updated_at: datetime
    wake_at: datetime | None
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
    expires_at: datetime | None
    steps: tuple[str, ...]
    """Its steps that are uncertain."""


@dataclass(frozen=True)
class PendingPage:
    """Calls that need a person. Pass `cursor` on to get more; it is None on the last page."""

    items: list[PendingItem]
    cursor: str | None


def to_session_page(wire: Json) -> SessionPage:
    def summary(one: Json) -> SessionSummary:
        return SessionSummary(
            id=one["id"],
            state=one["state"],
            updated_at=to_datetime(one["updatedAt"]),
            wake_at=time_of(one, "wakeAt"),
            last_status=one.get("lastStatus"),
            usage=to_usage(one["usage"]),
            error=one.get("error"),
        )

    return SessionPage([summary(one) for one in wire["sessions"]], wire.get("cursor"))


def to_pending_page(wire: Json) -> PendingPage:
    def item(one: Json) -> PendingItem:
        return PendingItem(
            kind=one["kind"],
            session_id=one["sessionId"],
            lane=one["lane"],
            call_id=one["callId"],
            tool_name=one["toolName"],
            args=one["args"],
            reason=one.get("reason"),
            name=one.get("name"),
            data=one.get("data"),
            rejected=one.get("rejected"),
            expires_at=time_of(one, "expiresAt"),
            steps=tuple(one.get("steps", ())),
        )

    return PendingPage([item(one) for one in wire["items"]], wire.get("cursor"))
