"""The calls of one session."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, cast

from typing_extensions import Self

from ._callbacks import Callbacks, Hook
from ._connection import Json
from ._events import AsyncEvents
from ._lane import AsyncLane
from ._options import HookName
from ._outcome import Outcome, UncertainCall, to_outcome
from ._subscriptions import Subscriptions
from ._tools import AnyTool, Tool


class AsyncSession(AsyncLane):
    """An open session. It is also its own `main` lane."""

    def __init__(self, id: str, callbacks: Callbacks, forget: Callable[["AsyncSession"], None]) -> None:
        super().__init__(id, "main", callbacks, Subscriptions(callbacks.connection, id))
        self.id = id
        self.suspended: list[AsyncLane] = []
        """The lanes that had an operation to resume or abort when the session was opened."""
        self.problems: list[str] = []
        """The skills, templates and MCP servers that were left out, and why."""
        self._forget = forget
        self._exporting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def lane(self, name: str) -> AsyncLane:
        """A lane by name. If there is none, its calls raise `lane_not_found`."""
        return AsyncLane(self.id, name, self._callbacks, self._subscriptions)

    async def create_lane(self, name: str, parent_entry_id: str | None = None) -> AsyncLane:
        """Makes a lane that goes on from an entry or, without one, starts an empty conversation."""
        await self._call("createLane", name=name, parentEntryId=parent_entry_id)
        return self.lane(name)

    async def lanes(self, *, open: bool = False) -> list[str]:
        """The lanes' names, or only of those with an open operation."""
        return list(await self._call("lanes", open=open))

    def events(self) -> AsyncEvents:
        """Every lane's events from now on."""
        return self._subscriptions.listen(AsyncEvents, lambda _: True)

    async def set_hook(self, name: HookName, hook: Hook | None) -> None:
        """Sets or replaces one hook, or with None removes it."""
        hooks = self._callbacks.hooks
        if hook:
            hooks[name] = hook
        await self._call("setHooks", hooks=[other for other in hooks if hook or other != name])
        if not hook:
            hooks.pop(name, None)

    async def get_tools(self) -> list[Json]:
        """The name and description of each tool, active or not."""
        return list(await self._call("getTools"))

    async def set_tools(self, tools: Sequence[AnyTool]) -> None:
        """Replaces the tools, from the next request on. Those of MCP servers and extensions stay."""
        await self._call("setTools", **self._callbacks.declare_tools(tools))

    async def add_tool(self, tool: Tool[..., Any]) -> None:
        """Adds one tool to the others."""
        await self._call("addTool", lambda _: self._callbacks.declare_tools([tool]), tool=tool.declaration)

    async def get_entry(self, id: str) -> Json | None:
        """One entry of the tree."""
        return cast(Json | None, await self._call("getEntry", entryId=id))

    async def get_branch(self, leaf_id: str | None = None, *, lane: str | None = None) -> list[Json]:
        """The entries from the root to a leaf, by default the lane's."""
        return list(await self._call("getBranch", lane=lane, **({"leafId": leaf_id} if leaf_id else {})))

    async def build_context(self, leaf_id: str | None = None, *, lane: str | None = None) -> Json:
        """The `messages` that a model would see at a leaf, and the settings that hold there."""
        return dict(await self._call("buildContext", lane=lane, **({"leafId": leaf_id} if leaf_id else {})))

    async def entries(
        self, *, lane: str | None = None, after: int | None = None, limit: int | None = None
    ) -> list[Json]:
        """The tree's entries in the order written. `after` is a `seq`."""
        return list(await self._call("entries", lane=lane, after=after, limit=limit))

    async def records(
        self, *, lane: str | None = None, after: int | None = None, limit: int | None = None
    ) -> list[Json]:
        """The operation log in the order written."""
        return list(await self._call("records", lane=lane, after=after, limit=limit))

    async def status(self, lane: str = "main") -> Json:
        """Where a lane stands, as far as has been stored."""
        return dict(await self._call("status", lane=lane))

    async def get_outcome(self, run_id: str, lane: str = "main") -> Outcome | None:
        """The outcome of an operation that has finished."""
        wire = await self._call("getOutcome", runId=run_id, lane=lane)
        return to_outcome(wire) if wire else None

    async def uncertain_calls(self) -> list[UncertainCall]:
        """The calls of every lane that may or may not have taken effect, and that nobody has settled."""
        calls = await self._call("uncertainCalls")
        return [
            UncertainCall(call["lane"], call["callId"], call["toolName"], call["args"], tuple(call.get("steps", ())))
            for call in calls
        ]

    async def get_name(self) -> str | None:
        """The session's name."""
        return cast(str | None, await self._call("getName"))

    async def set_name(self, name: str | None) -> None:
        """Names the session. None removes the name."""
        await self._call("setName", name=name)

    async def get_labels(self) -> dict[str, str]:
        """Every label, by entry id."""
        return dict(await self._call("getLabels"))

    async def set_label(self, entry_id: str, label: str | None) -> None:
        """Labels an entry. None removes the label."""
        await self._call("setLabel", entryId=entry_id, label=label)

    async def get_fact(self, name: str) -> Any:
        """A value that `set_fact` kept."""
        return await self._call("getFact", name=name)

    async def set_fact(self, name: str, value: object) -> None:
        """Keeps a JSON value with the session and its copies. None removes it."""
        await self._call("setFact", name=name, value=value)

    async def get_config(self) -> Json | None:
        """What `set_config` kept, beside the server's own settings."""
        return cast(Json | None, await self._call("getConfig"))

    async def set_config(self, config: Json) -> None:
        """Keeps what holds only where the session lives. An export drops it."""
        await self._call("setConfig", config=config)

    async def fork(self, id: str | None = None, *, entry_id: str | None = None, store: str | None = None) -> str:
        """Copies the session, or only the branch that ends at an entry. Returns the id with which to open the copy."""
        return str((await self._call("fork", id=id, entryId=entry_id, store=store))["sessionId"])

    async def export(self) -> list[Json]:
        """The entries, facts and lanes, for `import_session`."""
        pieces: list[Json] = []
        async with self._exporting:
            self._callbacks.functions["export/write"] = lambda page: pieces.extend(page["pieces"])
            try:
                await self._call("export", stream=True)
            finally:
                del self._callbacks.functions["export/write"]
        return pieces

    async def close(self, *, grace_ms: float | None = None) -> None:
        """Starts nothing new, gives running tools 10 seconds, and releases the session. Open runs stay resumable."""
        if not self._subscriptions.is_closed:
            closing = self._call("close", graceMs=grace_ms)
            # Tools and hooks are answered until the server has let go, also if this wait is cancelled.
            closing.add_done_callback(lambda _: self._end())
            await asyncio.shield(closing)

    def _call(
        self, method: str, convert: Callable[[Any], Any] | None = None, /, **params: Any
    ) -> "asyncio.Future[Any]":
        return self._callbacks.connection.request(f"session/{method}", {"sessionId": self.id, **params}, convert)

    def _end(self, error: BaseException | None = None) -> None:
        self._forget(self)
        self._subscriptions.end(error)
