"""Python functions as tools."""

import asyncio
import contextlib
import copy
import functools
import inspect
import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    ParamSpec,
    TypedDict,
    TypeVar,
    get_args,
    get_type_hints,
    overload,
)

from typing_extensions import Unpack

from ._docstring import read_docstring
from ._errors import ToolError
from ._options import ExecutionMode, Input, Model, ThinkingLevel, check_options, on_wire
from ._output import parse, problem_with, sendable
from ._ports import HostModel
from ._values import Json, to_exact_json, to_step_result
from ._waits import Execution, Recovery, Waits

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True)
class ToolResult:
    """A tool's answer in full. `content` is a string, or a list of text, image and file blocks."""

    content: str | Sequence[Json]
    _: KW_ONLY
    is_error: bool = False
    uncertain: bool = False
    """The call failed, but may have taken effect."""
    terminate: bool = False
    """Ends the run once this reply's calls are answered."""


class Child(TypedDict, total=False):
    """What a child run is made of. Whatever is left out is the parent's, except `tools`, which default to none."""

    system_prompt: str
    tools: Sequence["AnyTool"]
    model: str | Model | HostModel
    thinking_level: ThinkingLevel


class Subagent:
    """A tool that hands a task to a child run on its own lane. After a crash the child resumes."""

    def __init__(
        self,
        name: str,
        description: str,
        *,
        needs_approval: bool | None = None,
        execution_mode: ExecutionMode | None = None,
        **child: Unpack[Child],
    ) -> None:
        check_options("Subagent", child, Child)
        self.name = name
        self.child = child
        self.declaration = on_wire(
            {
                "name": name,
                "description": description,
                "needs_approval": needs_approval,
                "execution_mode": execution_mode,
            }
        )


class ToolContext(Waits):
    """What a running tool gets, through a parameter of this type."""

    def __init__(self, execution: Execution, declare_child: Callable[[Child], Json]) -> None:
        super().__init__(execution)
        call = execution.call
        self.session_id: str = call["sessionId"]
        self.lane: str = call["lane"]
        self.run_id: str = call["runId"]
        self.call_id: str = call["callId"]
        self.idempotency_key: str = call["idempotencyKey"]
        """The same on a replay or an approved repeat. Pass it on to the outside system."""
        self.context: Any = call.get("context")
        """What the run was given as its `context`."""
        self.cancelled = execution.cancelled
        """Set on an abort, a timeout or a suspension, and when the server has gone. A coroutine is cancelled too."""
        self._connection = execution.connection
        self._declare_child = declare_child
        self._call = {"sessionId": call["sessionId"], "callId": self.call_id}

    def update(self, progress: object) -> None:
        """Reports progress as a `tool_update` event."""
        self._connection.notify_soon("tool/update", {**self._call, "progress": progress})

    async def delegate_async(self, prompt: Input, **child: Unpack[Child]) -> str:
        """Runs a child on its own lane and returns its answer. The tool must be `replay="safe"`. Let errors pass."""
        check_options("delegate", child, Child)
        params = {**self._call, **on_wire({"prompt": prompt}), **self._declare_child(child)}
        return str((await self._connection.request("tool/delegate", params))["text"])

    def delegate(self, prompt: Input, **child: Unpack[Child]) -> str:
        """`delegate_async`, for a tool that is not `async`."""
        loop = self._connection.loop
        if asyncio._get_running_loop() is loop:
            raise RuntimeError("This would block the event loop. In an async tool, await delegate_async.")
        return asyncio.run_coroutine_threadsafe(self.delegate_async(prompt, **child), loop).result()


class ToolOptions(TypedDict, total=False):
    """A function among these is given whichever of the tool's arguments it names. `recover` may also name `ctx`."""

    name: str
    description: str
    replay: Literal["never", "safe", "steps"]
    """Whether a call may start again after a crash or a wait. With `steps`, its effects are all in `ctx.step`."""
    background: bool
    """Lets the conversation go on while the call waits or works. Its result arrives later, as a message."""
    approval_timeout_ms: float
    """After this long without an answer, a request for approval is denied."""
    read_only: bool
    execution_mode: ExecutionMode
    needs_approval: bool | Callable[..., bool | Awaitable[bool]]
    recover: Callable[..., Recovery | Awaitable[Recovery]]
    """Asks the outside system what became of a call that was cut off."""
    once: Callable[..., str | int | Awaitable[str | int]]
    """Gives a business key. In one session, the tool takes effect once for each key."""
    repeat_key: Callable[..., str | int | Awaitable[str | int]]
    """Says what makes a call the repeat of an uncertain one. Default: all its arguments, as their types read them."""
    timeout_ms: float
    """After this long the tool is cancelled, and its call is uncertain."""


class Tool(Generic[P, R]):
    """A function that a model can call. You can still call it yourself."""

    def __init__(self, function: Callable[P, R], **options: Unpack[ToolOptions]) -> None:
        from pydantic import ConfigDict, Field, create_model

        check_options("tool", options, ToolOptions)
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.name = options.get("name") or function.__name__
        self.options = options
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"Tool {self.name} cannot yield. Return its result, and report progress with ctx.update.")
        hints = get_type_hints(function, include_extras=True)
        self._context_names = [name for name, hint in hints.items() if _is_context(hint) and name != "return"]
        fields: dict[str, Any] = {}
        parameters = list(inspect.signature(function).parameters.items())
        self.is_unbound = bool(parameters) and parameters[0][0] == "self"
        for name, parameter in parameters[self.is_unbound :]:
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"Tool {self.name} cannot take {parameter}: a model passes every argument by name.")
            if name not in self._context_names:
                default = ... if parameter.default is parameter.empty else parameter.default
                # Under an alias, a parameter may have a name that pydantic keeps for itself, such as `schema`.
                fields[f"field_{name}"] = Annotated[hints.get(name, Any), Field(alias=name)], default
        self._arguments = create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)
        self._names = [name.removeprefix("field_") for name in fields]
        is_plain = all(hints.get(name) in (str, int, float, bool) for name in self._names)
        is_plain &= all(default is ... for _, default in fields.values())
        self._plain_types = {name: hints[name] for name in self._names} if is_plain else None
        """If set, pydantic accepts whatever fits the schema, and changes no value that has its type already."""
        self.declaration = self._declare()
        properties = to_exact_json(self._arguments.model_json_schema())["properties"].items()
        self._defaults = {name: field["default"] for name, field in properties if field.get("default") is not None}

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """Under `@tool`, a method is bound to its object as any other is."""
        if instance is None or not self.is_unbound:
            return self
        bound = copy.copy(self)
        bound.function, bound.is_unbound = self.function.__get__(instance, owner), False
        return bound

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)

    def bind(
        self, function: Callable[..., Any], args: Json, context: Callable[[], ToolContext] | None = None
    ) -> Callable[[], Any]:
        """The tool or one of its callbacks, with the arguments that it names, as the types that the tool declares."""
        values = args
        if {name: type(value) for name, value in args.items()} != self._plain_types:
            parsed = self._parse(args)
            values = {name: getattr(parsed, f"field_{name}") for name in self._names}
        wanted = inspect.signature(function).parameters if function is not self.function else None
        names = self._context_names if wanted is None else wanted.keys() & {"ctx", *self._context_names}
        contexts = dict.fromkeys(names, context()) if context and names else {}
        if wanted is None:
            return functools.partial(function, **values, **contexts)
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in wanted.values())
        named = {name: value for name, value in values.items() if takes_all or name in wanted}
        return functools.partial(function, **{**contexts, **named})

    async def validate(self, args: Json) -> Json:
        """The answer to `tool/validate`. Defaults are filled in, so that an approver sees what the tool will get."""
        if problem := problem_with(self._arguments, args):
            return {"problem": problem}
        filled = {**args, **{name: value for name, value in self._defaults.items() if name not in args}}
        return {"args": args if filled == args or problem_with(self._arguments, filled) else filled}

    async def default_repeat_key(self, args: Json) -> str:
        """A default that is spelt out, or another spelling of a value, makes no other call."""
        with contextlib.suppress(ToolError, ValueError):
            args = self._parse(args).model_dump(mode="json", by_alias=True, exclude_unset=True, exclude_defaults=True)
        return json.dumps(args, sort_keys=True)

    def _parse(self, args: Json) -> Any:
        try:
            return parse(self._arguments, args)
        except Exception as problem:
            raise ToolError(f"Not run: the arguments do not fit the tool's types. {problem}") from problem

    def _declare(self) -> Json:
        description, meanings = read_docstring(self.function)
        options: Json = {"description": description, **self.options, "name": self.name}
        for name, meaning in (("needs_approval", "callback"), ("recover", True), ("once", True), ("repeat_key", True)):
            callback = options.get(name)
            if not callable(callback):
                continue
            options[name] = meaning
            known = {*self._names, *(("ctx", *self._context_names) if name == "recover" else ())}
            for parameter in inspect.signature(callback).parameters.values():
                is_needed = parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
                if is_needed and parameter.name not in known:
                    choices = ", ".join(sorted(known))
                    raise TypeError(f"The {name} of tool {self.name} names {parameter.name}. It may name: {choices}.")
        schema = self._arguments.model_json_schema()
        # Titles only repeat the names, and cost tokens in every request.
        for part in (schema, *schema["properties"].values()):
            part.pop("title", None)
        for name in schema["properties"].keys() & meanings.keys():
            schema["properties"][name].setdefault("description", meanings[name])
        validate = True if self._plain_types is None else "refused"
        return on_wire({**options, "parameters": sendable(schema), "repeat_key": True, "validate": validate})


def _is_context(hint: object) -> bool:
    """Also in `ToolContext | None` and in `Annotated`."""
    return hint is ToolContext or any(map(_is_context, get_args(hint)))


AnyTool = str | Tool[..., Any] | Subagent
"""A built-in tool's name, a function under `@tool`, or a subagent."""


@overload
def tool(function: Callable[P, R], /, **options: Unpack[ToolOptions]) -> Tool[P, R]: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(function: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Makes a function a tool. Its type hints become the schema, and its docstring the description."""
    return Tool(function, **options) if function else lambda later: Tool(later, **options)


def to_answer(value: object) -> Json | str:
    """Whatever a tool returned, as the result of `tool/execute`."""
    if isinstance(value, ToolResult):
        return on_wire(vars(value))
    if value is None or isinstance(value, str):
        return value or ""
    from pydantic_core import to_json

    try:
        return to_json(value, fallback=str).decode()
    except ValueError as error:
        raise ValueError(f"The tool ran, but its result could not be written as JSON: {error}") from error


def settlement(call_id: str, status: str, result: object, by: str | None, step: str | None) -> Json:
    """The parameters of `settle`."""
    stored = (
        to_step_result(result) if step else to_exact_json(result.content if isinstance(result, ToolResult) else result)
    )
    return on_wire({"call_id": call_id, "status": status, "result": stored, "by": by, "step": step})
