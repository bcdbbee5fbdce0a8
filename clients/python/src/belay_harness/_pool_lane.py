"""The calls of one lane of a pool."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime
from typing import Any, Generic, Literal

from typing_extensions import Unpack

from ._options import Budget, Input, RunOptions, check_options, on_wire
from ._outcome import Outcome, Output
from ._output import OutputSchema, schema_of, to_typed_outcome
from ._tools import settlement
from ._values import Json, id_or_new, to_unix_ms

Ask = Callable[[str, Json], Awaitable[Any]]


class SubmitOptions(RunOptions, total=False):
    at: datetime
    """When to start."""


class AsyncPoolRun(Generic[Output]):
    """A run that the pool has accepted. It goes on whether or not you wait for it."""

    def __init__(self, ask: Ask, run_id: str, output_schema: OutputSchema[Output] = None) -> None:
        self.run_id = run_id
        self._ask = ask
        self._output_schema = output_schema

    async def wait(self, timeout: float | None = None) -> Outcome[Output]:
        """Returns when the run has ended or needs someone. After `timeout` seconds it raises `TimeoutError`."""
        try:
            wire = await asyncio.wait_for(self._ask("wait", {"runId": self.run_id}), timeout)
        except asyncio.TimeoutError:
            raise TimeoutError(f"Run {self.run_id} has no outcome after {timeout} seconds. It goes on.") from None
        return to_typed_outcome(wire, self._output_schema)


class AsyncPoolLane:
    """A lane of any session. A call that returns has been stored, and takes effect once."""

    def __init__(self, ask: Ask, session_id: str, name: str) -> None:
        self.session_id = session_id
        self.name = name
        self._ask: Ask = lambda method, params: ask(method, {"sessionId": session_id, "lane": name, **params})

    async def submit(
        self, prompt: Input, *, output_schema: OutputSchema[Output] = None, **options: Unpack[SubmitOptions]
    ) -> AsyncPoolRun[Output]:
        """Sends a prompt, which runs when those before it have ended. It creates the session if that is new."""
        check_options("submit", options, SubmitOptions)
        params = on_wire(
            {
                **options,
                "run_id": id_or_new(options.get("run_id")),
                "prompt": prompt,
                "output_schema": schema_of(output_schema),
            }
        )
        if "at" in params:
            params["at"] = to_unix_ms(params["at"])
        return self.run((await self._ask("submit", params))["runId"], output_schema=output_schema)

    def run(self, run_id: str, *, output_schema: OutputSchema[Output] = None) -> AsyncPoolRun[Output]:
        """A run by its id, to wait for it from anywhere."""
        return AsyncPoolRun(self._ask, run_id, output_schema)

    async def current(self) -> AsyncPoolRun | None:
        """The open run or, without one, the prompt that is next."""
        wire = await self._ask("current", {})
        return self.run(wire["runId"]) if wire else None

    async def abort(self, run_id: str | None = None) -> AsyncPoolRun | None:
        """Ends a run, whether it is open or waits for its turn: by default the `current` one, if there is one."""
        wire = await self._ask("abort", {"runId": run_id})
        return self.run(wire["runId"]) if wire else None

    async def steer(self, prompt: Input, *, id: str | None = None, context: object = None) -> str:
        """Gives the open run, or else the next, input that it reads before its next request. Returns its id."""
        return str(
            (await self._ask("steer", on_wire({"prompt": prompt, "id": id_or_new(id), "context": context})))["id"]
        )

    async def follow_up(self, prompt: Input, *, id: str | None = None, context: object = None) -> str:
        """Gives the open run, or else the next, input that it reads when it would otherwise end."""
        return str(
            (await self._ask("followUp", on_wire({"prompt": prompt, "id": id_or_new(id), "context": context})))["id"]
        )

    async def approve(
        self, call_id: str, *, args: Mapping[str, Any] | None = None, by: str | None = None
    ) -> AsyncPoolRun:
        """Lets a pending call run, with other `args` if you give them."""
        return await self._start("approve", {"callId": call_id, "args": args, "by": by})

    async def deny(self, call_id: str, reason: str | None = None, *, by: str | None = None) -> AsyncPoolRun:
        """Tells the model that a pending call may not run."""
        return await self._start("deny", {"callId": call_id, "reason": reason, "by": by})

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
        await self._ask("signal", {"name": name, "value": value, "id": id_or_new(id), "callId": call_id, "by": by})

    async def settle(
        self,
        call_id: str,
        status: Literal["done", "not_run"],
        result: object = None,
        *,
        by: str | None = None,
        step: str | None = None,
    ) -> None:
        """Says what became of an uncertain call. `result` is what its tool would have returned."""
        await self._ask("settle", settlement(call_id, status, result, by, step))

    async def resume(self, *, budget: Budget | None = None) -> AsyncPoolRun:
        """Has the pool go on with the open operation. `budget` sets new totals for it."""
        return await self._start("resume", {"budget": budget})

    async def compact(self, instructions: str | None = None) -> AsyncPoolRun:
        """Replaces the older part of the context with a summary."""
        return await self._start("compact", {"instructions": instructions})

    async def navigate_tree(
        self, entry_id: str | None, *, summarize: bool = False, instructions: str | None = None
    ) -> AsyncPoolRun:
        """Moves the lane to any entry, or with None to an empty conversation."""
        params = {"entryId": entry_id, "summarize": summarize, "instructions": instructions}
        return await self._start("navigateTree", params)

    async def _start(self, method: str, params: Json) -> AsyncPoolRun:
        return self.run((await self._ask(method, params))["runId"])
