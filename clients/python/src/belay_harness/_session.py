"""The calls of one session."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, cast

from typing_extensions import Self

from ._events import AsyncEvents
from ._hooks import Hook, Hooks
from ._lane import AsyncLane
from ._link import SessionLink
from ._options import HookName, check_options, on_wire
from ._outcome import Outcome, UncertainCall
from ._records import to_record
from ._shape import shaped
from ._tools import AnyTool, Tool
from ._values import Json
from .types import Context, Entry, LaneRecord, LaneStatus


class AsyncSession(AsyncLane):
    """An open session. It is also its own `main` lane."""

    def __init__(self, link: SessionLink, forget: Callable[[], object]) -> None:
        super().__init__(link, "main")
        self.id = link.id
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
        return AsyncLane(self._link, name)

    async def create_lane(self, name: str, parent_entry_id: str | None = None) -> AsyncLane:
        """Makes a lane that goes on from an entry or, without one, starts an empty conversation."""
        await self._call("createLane", name=name, parentEntryId=parent_entry_id)
        return self.lane(name)

    async def lanes(self, *, open: bool = False) -> list[str]:
        """The lanes' names, or only of those with an open operation."""
        return list(await self._call("lanes", open=open))

    def events(self) -> AsyncEvents:
        """Every lane's events from now on."""
        return self._link.listen(AsyncEvents())

    async def set_hook(self, name: HookName, hook: Hook | None) -> None:
        """Sets or replaces one hook, or with None removes it."""
        check_options("hooks", {name: hook}, Hooks)
        hooks = self._link.callbacks.hooks
        if hook:
            hooks[name] = hook
        await self._call("setHooks", hooks=[other for other in hooks if hook or other != name])
        if not hook:
            hooks.pop(name, None)
        self._link.declared["hooks"] = list(hooks)

    async def get_tools(self) -> list[Json]:
        """The name and description of each tool, active or not."""
        return list(await self._call("getTools"))

    async def set_tools(self, tools: Sequence[AnyTool]) -> None:
        """Replaces the tools, from the next request on. Those of MCP servers and extensions stay."""
        declared = self._link.callbacks.declare_tools(tools)
        await self._call("setTools", **declared)
        self._link.declared |= declared

    async def add_tool(self, tool: Tool[..., Any]) -> None:
        """Adds one tool to the others."""
        await self._call("addTool", lambda _: self._link.callbacks.declare_tools([tool]), tool=tool.declaration)
        self._link.declared["hostTools"] = [*self._link.declared.get("hostTools", ()), tool.declaration]

    async def get_entry(self, id: str) -> Entry | None:
        """One entry of the tree."""
        return cast(Entry | None, shaped(await self._call("getEntry", entryId=id), Entry))

    async def get_branch(self, leaf_id: str | None = None, *, lane: str | None = None) -> list[Entry]:
        """The entries from the root to a leaf, by default the lane's."""
        return list(shaped(await self._call("getBranch", **on_wire({"lane": lane, "leaf_id": leaf_id})), list[Entry]))

    async def build_context(self, leaf_id: str | None = None, *, lane: str | None = None) -> Context:
        """The `messages` that a model would see at a leaf, and the settings that hold there."""
        return Context(await self._call("buildContext", **on_wire({"lane": lane, "leaf_id": leaf_id})))

    async def entries(
        self, *, lane: str | None = None, after: int | None = None, limit: int | None = None
    ) -> list[Entry]:
        """The tree's entries in the order written. `after` is a `seq`."""
        return list(shaped(await self._call("entries", lane=lane, after=after, limit=limit), list[Entry]))

    async def records(
        self, *, lane: str | None = None, after: int | None = None, limit: int | None = None
    ) -> list[LaneRecord]:
        """The operation log in the order written."""
        return list(shaped(await self._call("records", lane=lane, after=after, limit=limit), list[LaneRecord]))

    async def status(self, lane: str = "main") -> LaneStatus:
        """Where a lane stands, as far as has been stored."""
        return LaneStatus(await self._call("status", lane=lane))

    async def get_outcome(self, run_id: str, lane: str = "main") -> Outcome | None:
        """The outcome of an operation that has finished."""
        wire = await self._call("getOutcome", runId=run_id, lane=lane)
        return to_record(Outcome, wire) if wire else None

    async def uncertain_calls(self) -> list[UncertainCall]:
        """The calls of every lane that may or may not have taken effect, and that nobody has settled."""
        return [to_record(UncertainCall, call) for call in await self._call("uncertainCalls")]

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
            self._link.callbacks.functions["export/write"] = lambda page: pieces.extend(page["pieces"])
            try:
                await self._call("export", stream=True)
            finally:
                del self._link.callbacks.functions["export/write"]
        return pieces

    async def close(self, *, grace_ms: float | None = None) -> None:
        """Starts nothing new, gives running tools 10 seconds, and releases the session. Open runs stay resumable."""
        if not self._link.is_held:
            self._end()
            return
        closing = self._call("close", graceMs=grace_ms)
        # Tools and hooks are answered until the server has let go, also if this wait is cancelled.
        closing.add_done_callback(lambda _: self._end())
        await asyncio.shield(closing)

    def _call(
        self, method: str, convert: Callable[[Any], Any] | None = None, /, **params: Any
    ) -> "asyncio.Future[Any]":
        return self._link.request(f"session/{method}", params, convert)

    def _end(self) -> None:
        if not self._link.is_closed:
            self._link.is_closed = True
            self._forget()
            self._link.end_events()
