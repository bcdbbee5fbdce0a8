"""How operations end."""

from dataclasses import dataclass
from typing import Any, Generic, Literal

from typing_extensions import Self, TypeVar

from ._connection import Json
from ._errors import AgentHarnessError, BelayError, from_wire

Output = TypeVar("Output", default=Any)


@dataclass(frozen=True)
class Usage:
    """Tokens, which do not overlap, and US dollars. `cost` is None when a price is unknown."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    cost: float | None


@dataclass(frozen=True)
class Call:
    """A tool call. One that waits for approval may have a `reason`."""

    call_id: str
    tool_name: str
    args: Json
    reason: str | None = None
    repeats: str | None = None
    """The id of the uncertain call that it would repeat."""


@dataclass(frozen=True)
class UncertainCall:
    """A call that may or may not have taken effect, until `settle` on its lane says which."""

    lane: str
    call_id: str
    tool_name: str
    args: Json


@dataclass(frozen=True)
class Outcome(Generic[Output]):
    """How an operation ended or, when it is `suspended`, where it stands."""

    status: Literal["completed", "failed", "aborted", "declined", "suspended"]
    run_id: str
    text: str
    """The text of the last reply."""
    usage: Usage
    output: Output | None
    """The validated answer of a run that was given an `output_schema`."""
    error: BelayError | None
    reason: Literal["deferred", "approval", "budget", "manual"] | None
    """Why it is suspended."""
    pending: list[Call]
    """Calls that wait for approval."""
    uncertain: list[Call]
    """Calls that may or may not have taken effect."""
    unconsumed: list[Json]
    """Queued input that an abort dropped."""
    stop_reason: str | None
    """There when the last reply was cut off or refused."""

    def raise_for_status(self) -> Self:
        """Returns this outcome if it is `completed`, and otherwise raises its error or its status."""
        if self.status == "completed":
            return self
        waiting = f", for {self.reason}" if self.reason else ""
        raise self.error or AgentHarnessError(self.status, f"Run {self.run_id} is {self.status}{waiting}.")


def to_outcome(wire: Json) -> Outcome:
    def calls(name: str) -> list[Call]:
        return [
            Call(call["callId"], call["toolName"], call["args"], call.get("reason"), call.get("repeats"))
            for call in wire.get(name, ())
        ]

    usage = wire["usage"]
    return Outcome(
        status=wire["status"],
        run_id=wire["runId"],
        text=wire["text"],
        usage=Usage(usage["input"], usage["output"], usage["cacheRead"], usage["cacheWrite"], usage["cost"]),
        output=wire.get("output"),
        error=from_wire(wire["error"]) if "error" in wire else None,
        reason=wire.get("reason"),
        pending=calls("pending"),
        uncertain=calls("uncertain"),
        unconsumed=wire.get("unconsumed", []),
        stop_reason=wire.get("stopReason"),
    )
