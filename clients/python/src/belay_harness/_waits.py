"""How a tool takes steps, sleeps and waits for signals."""

import asyncio
import concurrent.futures
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from typing import Any, Literal, TypedDict, cast

from typing_extensions import TypeVar, Unpack

from ._connection import Connection
from ._errors import CallStopped, RpcError, ServerError, ToolError, log_failure, to_wire
from ._options import check_options
from ._outcome import Output
from ._output import OutputSchema, parse, schema_of
from ._threads import Threads
from ._values import Json, from_step_result, to_step_result, to_unix_ms

T = TypeVar("T")
Default = TypeVar("Default", default=None)

_STEP_POLL_SECONDS = 0.005
_IS_IN_STEP = contextvars.ContextVar("is_in_step", default=False)


@dataclass(frozen=True)
class Recovery:
    """What became of a call or a step that was cut off. `not_run` means that it can no longer take effect."""

    status: Literal["done", "not_run", "unknown"]
    result: object = None


@dataclass(frozen=True)
class Step:
    """What the function of a step gets, if it takes an argument."""

    idempotency_key: str
    """This step's own, and the same on a replay or an approved repeat. Pass it on to the outside system."""
    cancelled: threading.Event


class StepOptions(TypedDict, total=False):
    replay: Literal["never", "safe"]
    """Whether a step that was cut off may start again. Default: never."""
    recover: Callable[..., Recovery | Awaitable[Recovery]]
    """Asks the outside system what became of a step that was cut off."""


@dataclass(frozen=True)
class Execution:
    """One start of a tool, for an `async` function."""

    connection: Connection
    threads: Threads
    types: dict[str, type[Any]]
    call: Json
    cancelled: threading.Event
    steps_in_flight: set[object] = field(default_factory=set)

    async def ask(self, method: str, params: Json) -> Any:
        if method in ("tool/sleep", "tool/waitFor"):
            await self._let_steps_finish()
        try:
            response = self.connection.request(method, {"executionId": self.call["executionId"], **params})
            return await asyncio.shield(response)
        except asyncio.CancelledError:
            response.add_done_callback(self._decline)
            raise
        except (RpcError, ServerError) as error:
            if error.code == "call_stopped" or isinstance(error, ServerError):
                raise CallStopped(error.message) from None
            raise

    async def run(self, function: Callable[[], Any]) -> Any:
        return await self.threads.call(function)

    def give_up(self, step_id: int, error: BaseException) -> None:
        """The server holds back a suspension until each step that it has handed over is answered."""
        answer = {"executionId": self.call["executionId"], "stepId": step_id, "error": to_wire(error)}
        self.connection.notify_soon("tool/stepResult", answer)

    async def _let_steps_finish(self) -> None:
        """The server cannot know of a step that is about to begin beside a wait, and the signal may depend on it."""
        if _IS_IN_STEP.get():
            raise RuntimeError("A step cannot sleep or wait. Do that in the tool, between its steps.")
        await asyncio.sleep(0)
        while self.steps_in_flight:
            await asyncio.sleep(_STEP_POLL_SECONDS)

    def _decline(self, response: "asyncio.Future[Any]") -> None:
        reply = None if response.cancelled() or response.exception() else response.result()
        if reply and "stepId" in reply:
            self.give_up(reply["stepId"], ToolError("The step was cancelled before it began."))


class _BlockingExecution(Execution):
    """The same on a plain function's thread. Its coroutines block, and so never yield."""

    async def ask(self, method: str, params: Json) -> Any:
        return self._on_loop(partial(Execution.ask, self, method, params))

    async def run(self, function: Callable[[], Any]) -> Any:
        result = function()
        return self._on_loop(lambda: result) if inspect.isawaitable(result) else result

    def _on_loop(self, work: Callable[[], Awaitable[T]]) -> T:
        async def wait() -> T:
            return await work()

        if self.connection.loop.is_closed():
            raise CallStopped("The client is closed.")
        try:
            return asyncio.run_coroutine_threadsafe(wait(), self.connection.loop).result()
        except concurrent.futures.CancelledError:
            raise CallStopped("The call has stopped here.") from None


class Waits:
    """After a wait or a crash a tool starts again, and each of these that it has been through gives its stored answer.

    When the run suspends they raise `CallStopped`. The `_async` forms are for `async` tools.
    """

    def __init__(self, execution: Execution) -> None:
        self._execution = execution

    def step(
        self,
        name: str,
        function: Callable[..., object],
        *,
        returns: type[Output] | None = None,
        **options: Unpack[StepOptions],
    ) -> Output:
        """Starts `function` at most once, and gives its stored result: as JSON, or as the type `returns`."""
        return self._block("step", lambda blocking: _step(blocking, name, function, returns, options))

    async def step_async(
        self,
        name: str,
        function: Callable[..., object],
        *,
        returns: type[Output] | None = None,
        **options: Unpack[StepOptions],
    ) -> Output:
        return await _step(self._execution, name, function, returns, options)

    def sleep(self, ms: float | timedelta | datetime) -> None:
        """Suspends the run for so many milliseconds, for a `timedelta`, or until a `datetime`."""
        self._block("sleep", lambda blocking: _sleep(blocking, ms))

    async def sleep_async(self, ms: float | timedelta | datetime) -> None:
        await _sleep(self._execution, ms)

    def wait_for(
        self,
        name: str,
        *,
        schema: OutputSchema[Output] = None,
        timeout_ms: float | None = None,
        data: object = None,
        early: bool = True,
        default: Default = None,  # type: ignore[assignment]
    ) -> Output | Default:
        """Suspends the run until this signal comes. Gives its value, or `default` at the timeout."""
        return self._block(
            "wait_for", lambda blocking: _wait_for(blocking, name, schema, timeout_ms, data, early, default)
        )

    async def wait_for_async(
        self,
        name: str,
        *,
        schema: OutputSchema[Output] = None,
        timeout_ms: float | None = None,
        data: object = None,
        early: bool = True,
        default: Default = None,  # type: ignore[assignment]
    ) -> Output | Default:
        return await _wait_for(self._execution, name, schema, timeout_ms, data, early, default)

    def _block(self, name: str, work: Callable[[Execution], Coroutine[Any, Any, T]]) -> T:
        if asyncio._get_running_loop() is self._execution.connection.loop:
            raise RuntimeError(f"This would block the event loop. In an async tool, await {name}_async.")
        try:
            work(_BlockingExecution(**vars(self._execution))).send(None)
        except StopIteration as end:
            return cast(T, end.value)
        raise AssertionError("A blocking execution never yields.")


async def _step(
    execution: Execution, name: str, function: Callable[..., object], returns: type[Output] | None, options: StepOptions
) -> Output:
    check_options("step", options, StepOptions)
    if not callable(function):
        raise TypeError(f"Step {name!r} needs a function to call, such as `lambda: send(order)`.")
    ticket, outside = object(), _IS_IN_STEP.set(True)
    execution.steps_in_flight.add(ticket)
    try:
        result = from_step_result(await _take_step(execution, name, function, options))
    finally:
        execution.steps_in_flight.remove(ticket)
        _IS_IN_STEP.reset(outside)
    return cast(Output, parse(returns, result) if returns else result)


async def _take_step(execution: Execution, name: str, function: Callable[..., object], options: StepOptions) -> Any:
    recover = options.get("recover")
    reply = await execution.ask("tool/step", {"name": name, "replay": options.get("replay"), "recover": bool(recover)})
    while reply["status"] != "done":
        step = Step(reply["idempotencyKey"], execution.cancelled)
        try:
            reply = await _take_turn(
                execution, reply, _bind(recover if reply["status"] == "recover" else function, step)
            )
        except BaseException as error:
            execution.give_up(reply["stepId"], error)
            raise
    return reply.get("result")


async def _take_turn(execution: Execution, turn: Json, function: Callable[[], Any]) -> Json:
    """Runs a step or its `recover`, reports on it, and gives the server's next word."""
    try:
        value = await execution.run(function)
        result = to_step_result(vars(value) if turn["status"] == "recover" else value)
    except Exception as error:
        log_failure(f"A step of the tool {execution.call['name']}", error)
        try:
            return dict(await execution.ask("tool/stepResult", {"stepId": turn["stepId"], "error": to_wire(error)}))
        except ToolError:
            raise error from None
    return dict(await execution.ask("tool/stepResult", {"stepId": turn["stepId"], "result": result}))


def _bind(function: Any, step: Step) -> Callable[[], Any]:
    try:
        wanted = inspect.signature(function).parameters
    except ValueError:
        return partial(function)
    needed = [one for one in wanted.values() if one.default is one.empty and one.kind <= one.POSITIONAL_OR_KEYWORD]
    if "idempotency_key" in wanted and wanted["idempotency_key"].default is inspect.Parameter.empty:
        return partial(function, idempotency_key=step.idempotency_key)
    return partial(function, step) if needed else partial(function)


async def _sleep(execution: Execution, ms: float | timedelta | datetime) -> None:
    if isinstance(ms, datetime):
        await execution.ask("tool/sleep", {"until": to_unix_ms(ms)})
    else:
        await execution.ask("tool/sleep", {"ms": ms.total_seconds() * 1000 if isinstance(ms, timedelta) else ms})


async def _wait_for(
    execution: Execution,
    name: str,
    schema: OutputSchema[Output],
    timeout_ms: float | None,
    data: object,
    early: bool,
    default: T,
) -> Output | T:
    kind = None if isinstance(schema, Mapping) else schema
    params = {
        "name": name,
        "schema": schema_of(schema),
        "timeoutMs": timeout_ms,
        "early": early,
        "validate": kind is not None,
    }
    if kind:
        execution.types[execution.call["callId"]] = kind
    received = await execution.ask("tool/waitFor", params if data is None else {**params, "data": data})
    if received is None:
        return default
    return cast(Output, parse(kind, received["value"]) if kind else received["value"])
