"""The options that pass to the server as they are, but for their spelling."""

import base64
import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypedDict

from ._errors import UnknownOptionError
from ._values import Json, camel_case
from .types import ThinkingLevel as ThinkingLevel

Path = str | os.PathLike[str]
Input = str | Json | Sequence[Json]
"""A string, blocks of the types `text`, `image` and `file`, or whole messages from the user."""
ExecutionMode = Literal["parallel", "sequential"]
HookName = Literal[
    "before_run",
    "before_tool",
    "after_tool",
    "transform_context",
    "before_request",
    "after_response",
    "before_run_end",
    "before_resume",
    "before_compaction",
    "before_navigation",
]

# The keys below these are the protocol's. Below any other field, such as `args` or `body`, they are yours.
_PROTOCOL_FIELDS = {
    "compaction", "price", "retry",
    "content", "follow_up", "followUp", "messages", "prompt",
    "failure", "reply", "usage",
}  # fmt: skip


class Budget(TypedDict, total=False):
    """Limits on one run, with its retries, summaries and subagents. At a limit the run suspends."""

    turns: int
    tokens: int
    dollars: float


class RunOptions(TypedDict, total=False):
    run_id: str
    """Makes the call safe to repeat: the lane joins that run, resumes it, or returns its stored outcome."""
    deferred: bool
    """Uses the provider's batch or background API, and suspends until `resume`."""
    budget: Budget
    context: Any
    """JSON that is stored with the run and never sent to a model. Tools, hooks and the system prompt get it."""


class Retry(TypedDict, total=False):
    max_attempts: int
    base_delay_ms: float
    max_delay_ms: float
    idle_timeout_ms: float
    give_up_after_ms: float


class Compaction(TypedDict, total=False):
    reserve_tokens: int
    keep_recent_tokens: int


class Sandbox(TypedDict, total=False):
    """What commands may do in the sandbox besides working in `cwd`."""

    network: bool
    readable: Sequence[str]


class PlainOptions(TypedDict, total=False):
    """Each is the `session/open` parameter of the same name."""

    base_url: str
    api_key: str
    headers: Mapping[str, str]
    context_window: int
    max_tokens: int
    price: Mapping[str, float]
    body: Mapping[str, Any]
    provider_tools: Sequence[Mapping[str, Any]]
    cwd: Path
    env: Sequence[str]
    sandbox: bool | Sandbox
    mcp: Path | Mapping[str, Any]
    skills: Sequence[Mapping[str, Any]]
    skill_dirs: Sequence[Path]
    templates: Sequence[Mapping[str, str]]
    discover: bool
    require_approval: bool | Sequence[str]
    protect_paths: Sequence[Path]
    without: Sequence[Literal["extensions", "guard", "shell", "files"]]
    thinking_level: ThinkingLevel
    tool_execution: ExecutionMode
    compaction: Compaction | Literal[False]
    retry: Retry
    budget: Budget
    approval_timeout_ms: float
    drive: Literal["auto", "manual"]
    pause_at: Literal["calls", "all"]
    temp_dir: Path


@dataclass(frozen=True)
class Model:
    """A provider's model, for when its name, `PROVIDER/ID`, is not enough."""

    model: str
    _: KW_ONLY
    base_url: str | None = field(default=None, repr=False)
    api_key: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    context_window: int | None = None
    max_tokens: int | None = None
    price: Mapping[str, float] | None = None
    """Dollars for a million tokens of `input`, `output`, `cache_read` and `cache_write`."""
    body: Mapping[str, Any] | None = None
    """More fields for every request, such as `temperature`."""
    provider_tools: Sequence[Mapping[str, Any]] | None = None
    """Tools that the provider runs, such as web search, in its own terms."""


def check_options(what: str, options: Mapping[Any, Any], known: type) -> None:
    """Refuses an option that the TypedDict `known` lacks, since a misspelt limit or guard would silently be none."""
    if unknown := options.keys() - known.__annotations__.keys():
        choices = ", ".join(known.__annotations__)
        raise UnknownOptionError("invalid_params", f"{what} has no option {min(unknown)}. It has: {choices}.")


def on_wire(options: Mapping[str, Any]) -> Json:
    """Options in the protocol's spelling, without those that are None."""
    return {camel_case(name): _nested(name, value) for name, value in options.items() if value is not None}


def _nested(name: str, value: Any) -> Any:
    if name in _PROTOCOL_FIELDS and isinstance(value, Mapping):
        return on_wire(value)
    if name in _PROTOCOL_FIELDS and isinstance(value, list | tuple):
        is_kept = _is_on_wire if name == "messages" else lambda _: False
        return [one if is_kept(one) or not isinstance(one, Mapping) else on_wire(one) for one in value]
    return base64.b64encode(value).decode() if name == "data" and isinstance(value, bytes) else value


def _is_on_wire(item: Any) -> bool:
    """A hook mostly returns the history that it was given, which must reach the server unchanged."""
    if not isinstance(item, dict) or "_" in "".join(item) or isinstance(item.get("data"), bytes):
        return False
    return all(map(_is_on_wire, item["content"])) if isinstance(item.get("content"), list | tuple) else True
