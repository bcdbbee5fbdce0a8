"""What each hook is given, and what it may answer."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, get_args, get_type_hints

from . import types
from ._options import Input, ThinkingLevel
from ._ports import Soon
from ._shape import Shape
from ._values import Json

E = TypeVar("E")
R = TypeVar("R")
_Hook = Callable[[E], Soon[R | Json | None]]
Hook = Callable[[Any], Soon[Mapping[str, Any] | None]]


class Reason(TypedDict):
    reason: str


class MessagesResult(TypedDict, total=False):
    messages: Sequence[Json]


class BeforeToolResult(TypedDict, total=False):
    block: Reason
    args: Json
    ask: bool | Reason


class AfterToolResult(TypedDict, total=False):
    content: str | Sequence[Json]
    is_error: bool
    terminate: bool


class BeforeRequestResult(MessagesResult, total=False):
    system_prompt: str
    tools: Sequence[Json]
    thinking_level: ThinkingLevel
    max_tokens: int


class AfterResponseResult(TypedDict, total=False):
    content: str | Sequence[Json]


class BeforeRunEndResult(TypedDict, total=False):
    follow_up: Input


class SummaryResult(TypedDict, total=False):
    decline: bool
    summary: str
    instructions: str


class Hooks(TypedDict, total=False):
    """A function for each hook that you want. It returns None to change nothing."""

    before_run: _Hook[types.BeforeRunEvent, MessagesResult]
    before_tool: _Hook[types.BeforeToolEvent, BeforeToolResult]
    after_tool: _Hook[types.AfterToolEvent, AfterToolResult]
    transform_context: _Hook[types.TransformContextEvent, MessagesResult]
    before_request: _Hook[types.BeforeRequestEvent, BeforeRequestResult]
    after_response: _Hook[types.AfterResponseEvent, AfterResponseResult]
    before_run_end: _Hook[types.BeforeRunEndEvent, BeforeRunEndResult]
    before_resume: _Hook[types.BeforeResumeEvent, None]
    before_compaction: _Hook[types.BeforeCompactionEvent, SummaryResult]
    before_navigation: _Hook[types.BeforeNavigationEvent, SummaryResult]


HOOK_EVENTS: dict[str, type[Shape]] = {name: get_args(hook)[0][0] for name, hook in get_type_hints(Hooks).items()}
