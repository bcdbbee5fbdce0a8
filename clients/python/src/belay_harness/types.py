"""What the server sends. Each field is an attribute in snake case, and a key as the protocol spells it.

Made from the protocol by scripts/generate_types.py. Do not edit.
"""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

from ._shape import Event, Shape


class ActiveToolsChangeEntry(Shape):
    type: Literal["active_tools_change"]
    active_tools: list[str] | None
    id: str
    parent_id: str | None
    seq: int
    timestamp: int


class AfterResponseEvent(Shape):
    """What the hook `after_response` is told."""

    lane: str
    run_id: str
    context: Any
    step: StepKind
    """What the reply is for."""
    model: ModelRef
    content: list[TextBlock | ThinkingBlock | ProviderToolBlock | ToolCallAfterResponseEventContentItem]
    stop_reason: str
    usage: Usage | None
    explanation: str | None


class AfterToolEvent(Shape):
    """What the hook `after_tool` is told."""

    lane: str
    run_id: str
    context: Any
    call_id: str
    tool_name: str
    args: dict[str, Any]
    content: list[TextBlock | ImageBlock | FileBlock]
    is_error: bool


class AssistantMessage(Shape):
    role: Literal["assistant"]
    content: list[TextBlock | ThinkingBlock | ToolCallBlock | ProviderToolBlock]
    stop_reason: StopReason
    model: ModelRef | None
    usage: Usage | None


class BackgroundCall(Shape):
    """A call that goes on beside the conversation."""

    call_id: str
    tool_name: str
    args: dict[str, Any]
    lane: str


class BackgroundEndEvent(Event):
    type: Literal["background_end"]
    call_id: str
    tool_name: str
    outcome: Outcome
    lane: str
    run_id: str | None


class BackgroundStartEvent(Event):
    type: Literal["background_start"]
    call_id: str
    tool_name: str
    args: dict[str, Any]
    lane: str
    run_id: str | None


class BeforeCompactionEvent(Shape):
    """What the hook `before_compaction` is told."""

    lane: str
    run_id: str
    context: Any
    reason: str
    tokens: int
    messages: list[Message]
    instructions: str | None


class BeforeNavigationEvent(Shape):
    """What the hook `before_navigation` is told."""

    lane: str
    run_id: str
    context: Any
    from_id: str | None
    target_id: str | None
    messages: list[Message]
    instructions: str | None


class BeforeRequestEvent(Shape):
    """What the hook `before_request` is told."""

    lane: str
    run_id: str
    context: Any
    step: StepKind
    """What the reply is for."""
    system_prompt: str
    messages: list[Message]
    """Every call has its result directly after its reply."""
    tools: list[ToolSpec]
    thinking_level: ThinkingLevel | None
    max_tokens: int
    """The most output that there is room for."""
    output_schema: dict[str, Any] | None
    cache_key: str
    """The same for requests that share a prefix."""
    probe: bool | None
    """Sent only to learn whether these messages are accepted."""
    model: ModelRef


class BeforeResumeEvent(Shape):
    """What the hook `before_resume` is told."""

    lane: str
    run_id: str
    context: Any
    kind: str


class BeforeRunEndEvent(Shape):
    """What the hook `before_run_end` is told."""

    lane: str
    run_id: str
    context: Any
    text: str
    turns: int


class BeforeRunEvent(Shape):
    """What the hook `before_run` is told."""

    lane: str
    run_id: str
    context: Any
    prompt: list[Message]


class BeforeToolEvent(Shape):
    """What the hook `before_tool` is told."""

    lane: str
    run_id: str
    context: Any
    call_id: str
    tool_name: str
    args: dict[str, Any]
    read_only: bool
    approved: bool
    edited: bool | None


class BranchSummaryEntry(Shape):
    type: Literal["branch_summary"]
    from_id: str | None
    summary: str
    notes: str
    read_files: list[str]
    modified_files: list[str]
    skills: list[str]
    id: str
    parent_id: str | None
    seq: int
    timestamp: int


class Call(Shape):
    """A tool call."""

    call_id: str
    tool_name: str
    args: dict[str, Any]
    reason: str | None
    """Why it waits for approval."""
    repeats: str | None
    """The uncertain call that it would repeat."""
    expires_at: float | None
    """When it is denied if nobody has answered, in Unix milliseconds."""


class CloseEvent(Event):
    type: Literal["close"]
    lane: str
    run_id: str | None


class CompactionEndEvent(Event):
    type: Literal["compaction_end"]
    reason: Literal["manual", "threshold", "overflow"]
    status: Literal["completed", "failed", "aborted", "declined", "suspended"]
    lane: str
    run_id: str | None


class CompactionEntry(Shape):
    type: Literal["compaction"]
    first_kept_entry_id: str | None
    tokens_before: int
    settings: Settings
    summary: str
    notes: str
    read_files: list[str]
    modified_files: list[str]
    skills: list[str]
    id: str
    parent_id: str | None
    seq: int
    timestamp: int


class CompactionStartEvent(Event):
    type: Literal["compaction_start"]
    reason: Literal["manual", "threshold", "overflow"]
    tokens: int
    lane: str
    run_id: str | None


class ConcessionEvent(Event):
    type: Literal["concession"]
    model: ModelRef
    message: str
    lane: str
    run_id: str | None


class ConfigUpdateEvent(Event):
    type: Literal["config_update"]
    settings: Settings
    lane: str
    run_id: str | None


class Context(Shape):
    """What a model would see at a leaf."""

    model: ModelRef | None
    thinking_level: ThinkingLevel | None
    active_tools: list[str] | None
    messages: list[Message]


class CustomEntry(Shape):
    type: Literal["custom"]
    custom_type: str
    data: Any
    id: str
    parent_id: str | None
    seq: int
    timestamp: int


class Delta(Shape):
    """A piece of a reply on its way. `toolcall_delta` carries a piece of a call's JSON arguments."""

    type: Literal["text_delta", "thinking_delta", "toolcall_delta"]
    delta: str


class EntryAddedEvent(Event):
    type: Literal["entry_added"]
    entry: Entry
    lane: str
    run_id: str | None


class ErrorInfo(Shape):
    """An error's class, code and text."""

    name: str
    code: str
    message: str


class FactUpdateEvent(Event):
    type: Literal["fact_update"]
    kind: Literal["name", "label", "app"]
    name: str
    value: Any
    lane: str
    run_id: str | None


class FaultEvent(Event):
    type: Literal["fault"]
    error: ErrorInfo
    lane: str
    run_id: str | None


class FileBlock(Shape):
    """A document such as a PDF, with `data` in base64."""

    type: Literal["file"]
    data: str
    mime_type: str
    name: str | None


class HandlerErrorEvent(Event):
    type: Literal["handler_error"]
    handler: str
    message: str
    lane: str
    run_id: str | None


class HookAction(Shape):
    type: Literal["hook"]
    lane: str
    name: str


class ImageBlock(Shape):
    """An image, with `data` in base64."""

    type: Literal["image"]
    data: str
    mime_type: str


class LaneCreatedEvent(Event):
    type: Literal["lane_created"]
    leaf_id: str | None
    lane: str
    run_id: str | None


class LaneRecord(Shape):
    """A line of a lane's operation log, with more fields according to its type."""

    type: str
    id: str
    seq: int
    lane: str
    timestamp: int


class LaneStatus(Shape):
    """What storage says of a lane."""

    lane: str
    leaf_id: str | None
    queue: list[QueueItem]
    operation: Operation | None
    waits: list[OpenWait] | None
    """With those of its subagents and background calls."""
    background: list[BackgroundCall] | None
    """Open background calls."""


class LaneView(Shape):
    """A lane of a pool's session."""

    lane: str
    leaf_id: str | None
    queue: list[QueueItem]
    operation: Operation | None
    waits: list[OpenWait] | None
    """With those of its subagents and background calls."""
    background: list[BackgroundCall] | None
    """Open background calls."""
    status: Literal["idle", "running", "aborting", "suspended"]
    messages: list[Message]
    """What the model would see."""
    streaming: str
    """The text so far of the reply in flight."""


class MessageEndEvent(Event):
    type: Literal["message_end"]
    message: Message
    lane: str
    run_id: str | None


class MessageEntry(Shape):
    type: Literal["message"]
    message: Message
    id: str
    parent_id: str | None
    seq: int
    timestamp: int


class MessageStartEvent(Event):
    type: Literal["message_start"]
    model: ModelRef
    attempt: int
    lane: str
    run_id: str | None


class MessageUpdateEvent(Event):
    type: Literal["message_update"]
    assistant_message_event: Delta
    lane: str
    run_id: str | None


class ModelChangeEntry(Shape):
    type: Literal["model_change"]
    model: ModelRef
    id: str
    parent_id: str | None
    seq: int
    timestamp: int


class ModelRef(Shape):
    """Names a model."""

    provider: str
    id: str


class ModelRequest(Shape):
    """One request to a model."""

    step: StepKind
    """What the reply is for."""
    system_prompt: str
    messages: list[Message]
    """Every call has its result directly after its reply."""
    tools: list[ToolSpec]
    thinking_level: ThinkingLevel | None
    max_tokens: int
    """The most output that there is room for."""
    output_schema: dict[str, Any] | None
    cache_key: str
    """The same for requests that share a prefix."""
    probe: bool | None
    """Sent only to learn whether these messages are accepted."""


class NavigationEndEvent(Event):
    type: Literal["navigation_end"]
    outcome: Outcome
    lane: str
    run_id: str | None


class NavigationStartEvent(Event):
    type: Literal["navigation_start"]
    target_id: str | None
    lane: str
    run_id: str | None


class OpenWait(Shape):
    """A wait, with its call."""

    call_id: str
    name: str | None
    data: Any
    """What the tool gave for whoever must answer."""
    rejected: str | None
    """Why the last value that was sent did not fit."""
    tool_name: str
    args: dict[str, Any]
    lane: str
    opened_at: int
    wake_at: float | None
    """When time alone lets it go on, in Unix milliseconds."""


class Operation(Shape):
    """An operation that has not finished. Without a `reason` it is at work, or was cut off by a crash."""

    run_id: str
    kind: Literal["run", "compaction", "navigation", "call"]
    owner_lane: str | None
    """For a background call, the lane whose run made it."""
    parent_lane: str | None
    """For a subagent, the lane whose call started it."""
    aborting: bool
    reason: WaitReason | None
    pending: list[Call] | None
    waiting: list[Wait] | None
    wake_at: float | None
    """When time alone lets it go on, in Unix milliseconds."""
    error: ErrorInfo | None
    step: OperationStep | None
    """The step that has no result yet."""
    calls: list[Call]
    """The last reply's calls that have no result."""
    uncertain: list[Call]
    deferred_writes: int
    turns: int
    usage: Usage


class OperationStep(Shape):
    kind: StepKind
    attempt: int


class Outcome(Shape):
    """How an operation ended or, with `suspended`, where it stands."""

    status: Literal["completed", "failed", "aborted", "declined", "suspended"]
    run_id: str
    text: str
    """The text of the last reply."""
    usage: Usage
    """Failed attempts, summaries and subagents included."""
    output: Any
    """The validated answer of a run that was given an `outputSchema`."""
    error: ErrorInfo | None
    """Why it failed, or what the outage is."""
    reason: WaitReason | None
    """Why it is suspended."""
    pending: list[Call] | None
    """Calls that wait for approval."""
    waiting: list[Wait] | None
    wake_at: float | None
    """When time alone lets it go on, in Unix milliseconds."""
    background: list[BackgroundCall] | None
    """Open background calls."""
    uncertain: list[Call] | None
    """Calls that may or may not have taken effect."""
    unconsumed: list[QueueItem] | None
    """Queued input that an abort dropped."""
    stop_reason: StopReason | None
    """Present when the last reply was cut off or refused."""


class ProviderRequestAction(Shape):
    type: Literal["provider_request"]
    lane: str
    model: ModelRef
    request: ModelRequest | None


class ProviderToolBlock(Shape):
    """A call that the provider ran itself, such as a web search. `text` says all of it in words."""

    type: Literal["providerTool"]
    name: str
    args: dict[str, Any]
    sources: list[ProviderToolBlockSourcesItem]
    text: str
    provider_data: dict[str, Any] | None


class ProviderToolBlockSourcesItem(Shape):
    url: str
    title: str | None


class QueueItem(Shape):
    """Input that waits for its turn."""

    id: str
    queue: QueueName
    messages: list[Message]
    context: Any


class QueueUpdateEvent(Event):
    type: Literal["queue_update"]
    queue: list[QueueUpdateEventQueueItem]
    lane: str
    run_id: str | None


class QueueUpdateEventQueueItem(Shape):
    id: str
    queue: QueueName


class RetryEvent(Event):
    type: Literal["retry"]
    step: StepKind
    attempt: int
    delay_ms: float
    error: ErrorInfo
    lane: str
    run_id: str | None


class RunEndEvent(Event):
    type: Literal["run_end"]
    outcome: Outcome
    lane: str
    run_id: str | None


class RunResumeEvent(Event):
    type: Literal["run_resume"]
    parent_lane: str | None
    lane: str
    run_id: str | None


class RunStartEvent(Event):
    type: Literal["run_start"]
    parent_lane: str | None
    lane: str
    run_id: str | None


class RunSuspendEvent(Event):
    type: Literal["run_suspend"]
    outcome: Outcome
    lane: str
    run_id: str | None


class SessionSnapshot(Shape):
    """A session of a pool at one moment, with `main` as its first lane."""

    session_id: str
    lanes: list[LaneView]


class Settings(Shape):
    """The settings that a branch has changed."""

    model: ModelRef | None
    thinking_level: ThinkingLevel | None
    active_tools: list[str] | None


class SignalReceivedEvent(Event):
    type: Literal["signal_received"]
    name: str
    by: str | None
    lane: str
    run_id: str | None


class SignalRejectedEvent(Event):
    type: Literal["signal_rejected"]
    name: str
    call_id: str
    message: str
    lane: str
    run_id: str | None


class Snapshot(Shape):
    """A lane at one moment."""

    lane: str
    leaf_id: str | None
    queue: list[QueueItem]
    operation: Operation | None
    waits: list[OpenWait] | None
    """With those of its subagents and background calls."""
    background: list[BackgroundCall] | None
    """Open background calls."""
    status: Literal["idle", "running", "aborting", "suspended"]
    messages: list[Message]
    """What the model would see."""
    streaming: str
    """The text so far of the reply in flight."""
    model: ModelRef
    thinking_level: ThinkingLevel | None
    active_tools: list[str]
    context_tokens: int
    """About how large the next request would be."""


class SnapshotEvent(Event):
    """Follows a gap in a pool's watch, and replaces all before it."""

    type: Literal["snapshot"]
    snapshot: SessionSnapshot


class StorageWriteAction(Shape):
    type: Literal["storage_write"]
    lane: str
    sync: bool


class TextBlock(Shape):
    """Plain text."""

    type: Literal["text"]
    text: str
    phase: Literal["commentary", "final_answer"] | None
    provider_data: dict[str, Any] | None


class ThinkingBlock(Shape):
    """A model's reasoning."""

    type: Literal["thinking"]
    text: str
    provider_data: dict[str, Any] | None


class ThinkingLevelChangeEntry(Shape):
    type: Literal["thinking_level_change"]
    thinking_level: ThinkingLevel
    id: str
    parent_id: str | None
    seq: int
    timestamp: int


class TimerAction(Shape):
    type: Literal["timer"]
    lane: str
    ms: float


class ToolCallAction(Shape):
    type: Literal["tool_call"]
    lane: str
    call_id: str
    tool_name: str
    args: dict[str, Any]
    recover: bool | None
    step: str | None


class ToolCallAfterResponseEventContentItem(Shape):
    type: Literal["toolCall"]
    name: str
    args: dict[str, Any]
    provider_call_id: str | None
    args_error: str | None
    """Why the arguments could not be read. Such a call never runs."""
    provider_data: dict[str, Any] | None


class ToolCallBlock(Shape):
    """A model's request to run a tool. The harness makes `callId`."""

    type: Literal["toolCall"]
    name: str
    args: dict[str, Any]
    provider_call_id: str | None
    args_error: str | None
    """Why the arguments could not be read. Such a call never runs."""
    provider_data: dict[str, Any] | None
    call_id: str


class ToolEndEvent(Event):
    type: Literal["tool_end"]
    call_id: str
    tool_name: str
    content: list[TextBlock | ImageBlock | FileBlock]
    is_error: bool
    uncertain: bool
    lane: str
    run_id: str | None


class ToolResultMessage(Shape):
    role: Literal["toolResult"]
    call_id: str
    tool_name: str
    content: list[TextBlock | ImageBlock | FileBlock]
    is_error: bool


class ToolSettledEvent(Event):
    type: Literal["tool_settled"]
    call_id: str
    tool_name: str
    status: Literal["done", "not_run"]
    by: str | None
    lane: str
    run_id: str | None


class ToolSpec(Shape):
    """A tool as a model sees it."""

    name: str
    description: str
    parameters: dict[str, Any]


class ToolStartEvent(Event):
    type: Literal["tool_start"]
    call_id: str
    tool_name: str
    args: dict[str, Any]
    lane: str
    run_id: str | None


class ToolUpdateEvent(Event):
    type: Literal["tool_update"]
    call_id: str
    tool_name: str
    progress: Any
    lane: str
    run_id: str | None


class TransformContextEvent(Shape):
    """What the hook `transform_context` is told."""

    lane: str
    run_id: str
    context: Any
    step: StepKind
    """What the reply is for."""
    messages: list[Message]


class TurnEndEvent(Event):
    type: Literal["turn_end"]
    turn: int
    lane: str
    run_id: str | None


class TurnStartEvent(Event):
    type: Literal["turn_start"]
    turn: int
    lane: str
    run_id: str | None


class Usage(Shape):
    """Tokens, which do not overlap, and US dollars. `cost` is null when a price is unknown."""

    input: int
    output: int
    cache_read: int
    cache_write: int
    cost: float | None


class UsageEvent(Event):
    type: Literal["usage"]
    step: StepKind
    model: ModelRef
    usage: Usage
    lane: str
    run_id: str | None


class UserMessage(Shape):
    role: Literal["user"]
    content: list[TextBlock | ImageBlock | FileBlock]
    result_of: UserMessageResultOf | None


class UserMessageResultOf(Shape):
    call_id: str
    tool_name: str
    is_error: bool


class Wait(Shape):
    """A call that sleeps or, with a `name`, waits for that signal."""

    call_id: str
    name: str | None
    data: Any
    """What the tool gave for whoever must answer."""
    rejected: str | None
    """Why the last value that was sent did not fit."""


StepKind: TypeAlias = Literal["assistant", "compaction", "branch_summary"]

StopReason: TypeAlias = Literal["stop", "length", "refusal", "pause", "aborted"]

Message: TypeAlias = UserMessage | AssistantMessage | ToolResultMessage

ThinkingLevel: TypeAlias = Literal["off", "minimal", "low", "medium", "high", "xhigh", "max"]

Action: TypeAlias = ProviderRequestAction | ToolCallAction | StorageWriteAction | HookAction | TimerAction

Entry: TypeAlias = (
    MessageEntry
    | ModelChangeEntry
    | ThinkingLevelChangeEntry
    | ActiveToolsChangeEntry
    | CompactionEntry
    | BranchSummaryEntry
    | CustomEntry
)

QueueName: TypeAlias = Literal["steer", "followUp", "nextRun", "background"]

WaitReason: TypeAlias = Literal["deferred", "approval", "budget", "manual", "timer", "signal", "outage"]

AnyEvent: TypeAlias = (
    RunStartEvent
    | RunResumeEvent
    | RunSuspendEvent
    | RunEndEvent
    | NavigationEndEvent
    | TurnStartEvent
    | TurnEndEvent
    | MessageStartEvent
    | MessageUpdateEvent
    | MessageEndEvent
    | ToolStartEvent
    | BackgroundStartEvent
    | ToolUpdateEvent
    | ToolEndEvent
    | ToolSettledEvent
    | BackgroundEndEvent
    | SignalReceivedEvent
    | SignalRejectedEvent
    | RetryEvent
    | EntryAddedEvent
    | QueueUpdateEvent
    | ConfigUpdateEvent
    | FactUpdateEvent
    | CompactionStartEvent
    | CompactionEndEvent
    | NavigationStartEvent
    | LaneCreatedEvent
    | UsageEvent
    | ConcessionEvent
    | HandlerErrorEvent
    | CloseEvent
    | FaultEvent
    | SnapshotEvent
)
