"""The calls of one lane."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, cast

from typing_extensions import Unpack

from ._callbacks import AnyModel
from ._errors import BelayError
from ._events import AsyncRun, AsyncWatch
from ._link import SessionLink
from ._options import Budget, Input, RunOptions, ThinkingLevel, check_options, on_wire
from ._outcome import Outcome, Output
from ._output import OutputSchema, schema_of, to_typed_outcome
from ._records import to_record
from ._shape import shaped
from ._tools import settlement
from ._values import Json, id_or_new
from .types import Action, AnyEvent, Snapshot


class AsyncLane:
    """A place in a session's tree where work happens, one operation at a time. Only `abort` aborts one."""

    def __init__(self, link: SessionLink, name: str) -> None:
        self.name = name
        self._link = link

    async def prompt(
        self, prompt: Input, *, output_schema: OutputSchema[Output] = None, **options: Unpack[RunOptions]
    ) -> Outcome[Output]:
        """Runs a prompt. `output_schema` is a JSON Schema, or a type that pydantic can validate."""
        return await self._start("prompt", output_schema, options, prompt=prompt)

    def stream(
        self, prompt: Input, *, output_schema: OutputSchema[Output] = None, **options: Unpack[RunOptions]
    ) -> AsyncRun[Output]:
        """Starts a prompt, and returns an iterator of its events."""
        run_id = options["run_id"] = id_or_new(options.get("run_id"))
        return self._stream(lambda: self._start("prompt", output_schema, options, prompt=prompt), run_id)

    def stream_resume(self, *, budget: Budget | None = None) -> AsyncRun:
        """Starts `resume`, and returns an iterator of the run's events from there on."""
        return self._stream(lambda: self._drive("resume", budget=budget))

    def stream_approve(self, call_id: str, *, args: Mapping[str, Any] | None = None, by: str | None = None) -> AsyncRun:
        """Starts `approve`, and returns an iterator of the run's events from there on."""
        return self._stream(lambda: self._drive("approve", call_id=call_id, args=args, by=by))

    def stream_deny(self, call_id: str, reason: str | None = None, *, by: str | None = None) -> AsyncRun:
        """Starts `deny`, and returns an iterator of the run's events from there on."""
        return self._stream(lambda: self._drive("deny", call_id=call_id, reason=reason, by=by))

    async def skill(
        self,
        name: str,
        instructions: str | None = None,
        *,
        output_schema: OutputSchema[Output] = None,
        **options: Unpack[RunOptions],
    ) -> Outcome[Output]:
        """Runs a skill's instructions, followed by your own."""
        return await self._start("skill", output_schema, options, name=name, instructions=instructions)

    async def prompt_from_template(
        self,
        name: str,
        args: str | Sequence[str] = (),
        *,
        output_schema: OutputSchema[Output] = None,
        **options: Unpack[RunOptions],
    ) -> Outcome[Output]:
        """Runs a filled-in template."""
        return await self._start("promptFromTemplate", output_schema, options, name=name, args=args)

    async def resume(self, *, budget: Budget | None = None) -> Outcome:
        """Goes on with the open operation. `budget` sets new totals for it."""
        return await self._drive("resume", budget=budget)

    async def abort(self, error: BelayError | None = None, *, run_id: str | None = None) -> Outcome | None:
        """Ends the open operation, if there is one. With `error` it fails. `run_id` names the one that you mean."""
        info = error and {"name": type(error).__name__, "code": error.code, "message": error.message}
        wire = await self._ask("abort", error=info, runId=run_id)
        return to_record(Outcome, wire) if wire else None

    async def approve(self, call_id: str, *, args: Mapping[str, Any] | None = None, by: str | None = None) -> Outcome:
        """Lets a pending call run, with other `args` if you give them, and goes on with the run."""
        return await self._drive("approve", call_id=call_id, args=args, by=by)

    async def deny(self, call_id: str, reason: str | None = None, *, by: str | None = None) -> Outcome:
        """Tells the model that a pending call may not run, and goes on with the run."""
        return await self._drive("deny", call_id=call_id, reason=reason, by=by)

    async def signal(
        self,
        name: str,
        value: object = None,
        *,
        id: str | None = None,
        call_id: str | None = None,
        by: str | None = None,
    ) -> None:
        """Stores a value for a `wait_for`. With `id` it is safe to repeat, and with `call_id` only for that call."""
        await self._ask("signal", name=name, value=value, id=id, callId=call_id, by=by)

    async def settle(
        self,
        call_id: str,
        status: Literal["done", "not_run"],
        result: object = None,
        *,
        by: str | None = None,
        step: str | None = None,
    ) -> None:
        """Says what became of an uncertain call. `result` is what its tool would have returned. It resumes nothing."""
        await self._ask("settle", **settlement(call_id, status, result, by, step))

    async def compact(self, instructions: str | None = None) -> Outcome:
        """Replaces the older part of the context with a summary."""
        return await self._drive("compact", instructions=instructions)

    async def navigate_tree(
        self, entry_id: str | None, *, summarize: bool = False, instructions: str | None = None
    ) -> Outcome:
        """Moves the lane to any entry, or with None to an empty conversation."""
        return to_record(
            Outcome, await self._ask("navigateTree", entryId=entry_id, summarize=summarize, instructions=instructions)
        )

    async def steer(self, prompt: Input, *, id: str | None = None, context: object = None) -> str:
        """Gives the open run input that it reads before its next request. Returns the input's id."""
        return str((await self._ask("steer", **on_wire({"prompt": prompt, "id": id, "context": context})))["id"])

    async def follow_up(self, prompt: Input, *, id: str | None = None, context: object = None) -> str:
        """Gives the open run input that it reads when it would otherwise end."""
        return str((await self._ask("followUp", **on_wire({"prompt": prompt, "id": id, "context": context})))["id"])

    async def next_run(self, prompt: Input, *, id: str | None = None, context: object = None) -> str:
        """Queues input that goes before the next run's prompt."""
        return str((await self._ask("nextRun", **on_wire({"prompt": prompt, "id": id, "context": context})))["id"])

    async def cancel_queued(self, id: str) -> bool:
        """Takes input out of its queue. False if it is no longer there."""
        return bool(await self._ask("cancelQueued", id=id))

    async def append(self, custom_type: str, data: object = None) -> str:
        """Adds an entry of your own, which no model sees, and returns its id."""
        return str((await self._ask("append", customType=custom_type, data=data))["id"])

    async def set_model(self, model: AnyModel) -> None:
        """Changes the model of this branch."""
        choice = self._link.callbacks.declare_model(model)
        await self._ask("setModel", **choice)
        others = [other for other in self._link.declared["models"] if other["model"] != choice["model"]]
        self._link.declared["models"] = [*others, choice]

    async def set_thinking_level(self, thinking_level: ThinkingLevel) -> None:
        """Changes the thinking level of this branch."""
        await self._ask("setThinkingLevel", thinkingLevel=thinking_level)

    async def set_active_tools(self, names: Sequence[str] | None) -> None:
        """Offers the model only these tools on this branch, or with None all of them."""
        await self._ask("setActiveTools", names=names)

    async def snapshot(self) -> Snapshot:
        """The lane as it is now."""
        return Snapshot(await self._ask("snapshot"))

    async def watch(self) -> AsyncWatch:
        """A snapshot, and an iterator of every later event of this lane."""

        def begin(wire: Json) -> AsyncWatch:
            watch = AsyncWatch(Snapshot(wire["snapshot"]))
            self._link.watches.add(wire["watchId"], watch)
            return watch

        return cast(AsyncWatch, await self._ask("watch", begin))

    async def wait_for_idle(self) -> None:
        """Returns when nothing is at work on the lane. A suspended operation may still be open."""
        await self._ask("waitForIdle")

    async def peek_action(self) -> Action | None:
        """In manual drive, waits for the next action and leaves it parked. None when none can follow."""
        return cast(Action | None, shaped(await self._ask("peekAction"), Action))

    async def execute_action(self, result: object = None) -> None:
        """In manual drive, lets the next action happen. A `result` stands in for the reply or the tool's answer."""
        await self._ask("executeAction", **on_wire({"result": result}))

    async def run_to_completion(self) -> Outcome:
        """In manual drive, executes every action until there is an outcome."""
        return await self._drive("runToCompletion")

    def _ask(self, method: str, convert: Callable[[Any], Any] | None = None, /, **params: Any) -> "asyncio.Future[Any]":
        return self._link.request(f"lane/{method}", {"lane": self.name, **params}, convert)

    def _drive(self, method: str, /, **params: Any) -> "asyncio.Future[Outcome]":
        types = self._link.callbacks.types
        return self._ask(method, lambda wire: to_typed_outcome(wire, types.get(wire["runId"])), **on_wire(params))

    def _stream(self, start: Callable[[], "asyncio.Future[Outcome]"], run_id: str | None = None) -> AsyncRun:
        """Without `run_id`, the run is the lane's open one."""
        lanes = {self.name}

        def wants(event: AnyEvent) -> bool:
            if event.get("parentLane") in lanes:
                lanes.add(event.lane)
            if run_id and event.lane == self.name:
                return bool(event.get("runId", run_id) == run_id)
            return event.lane in lanes

        run: AsyncRun = self._link.listen(AsyncRun(wants))
        try:
            run._follow(start())
        except BaseException:
            run._end()
            raise
        return run

    def _start(
        self, method: str, schema: OutputSchema[Any], options: RunOptions, /, **params: Any
    ) -> "asyncio.Future[Outcome]":
        check_options("A run", options, RunOptions)
        params |= {**options, "output_schema": schema_of(schema)}
        if schema is not None and not isinstance(schema, Mapping):
            run_id = id_or_new(options.get("run_id"))
            self._link.callbacks.types[run_id] = schema
            params |= {"run_id": run_id, "validate_output": True}
        return self._drive(method, **params)
