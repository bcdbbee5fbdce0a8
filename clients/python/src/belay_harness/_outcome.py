"""How operations end."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal

from typing_extensions import Self, TypeVar

from ._errors import AgentHarnessError, BelayError
from ._values import Json
from .types import WaitReason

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
    expires_at: datetime | None = None
    """When it is denied, if nobody has answered."""


@dataclass(frozen=True)
class BackgroundCall:
    """A call that goes on beside the conversation, on a `lane` of its own."""

    call_id: str
    tool_name: str
    args: Json
    lane: str


@dataclass(frozen=True)
class UncertainCall:
    """A call that may or may not have taken effect, until `settle` on its lane says which."""

    lane: str
    call_id: str
    tool_name: str
    args: Json
    steps: tuple[str, ...] = ()
    """Its steps that are uncertain."""


@dataclass(frozen=True)
class Wait:
    """A call that waits for the signal `name` or, without one, sleeps."""

    call_id: str
    name: str | None
    data: Any
    """What the tool left for whoever must answer, such as a question."""
    rejected: str | None
    """Why the last value that came did not fit."""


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
    reason: WaitReason | None
    """Why it is suspended."""
    pending: list[Call]
    """Calls that wait for approval."""
    waiting: list[Wait]
    wake_at: datetime | None
    """When a sleep, a wait's timeout or the pause after an outage ends."""
    background: list[BackgroundCall]
    """Calls that go on in the background."""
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
