"""Answers the server's requests with your functions."""

import base64
import marshal
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

from ._connection import Connection
from ._hooks import HOOK_EVENTS, Hook
from ._options import HookName, Model, on_wire
from ._output import problem_with
from ._ports import FileSystem, HostModel, Progress, Shell, Storage, StorageHandle
from ._threads import invoke
from ._tools import AnyTool, Child, Subagent, Tool, ToolContext, to_answer
from ._values import Json, camel_case
from ._waits import Execution, Recovery
from .types import ModelRequest

AnyModel = str | Model | HostModel


class Callbacks:
    """Your side of one session."""

    def __init__(self, threads: Executor) -> None:
        self.hooks: dict[HookName, Hook] = {}
        self.functions: dict[str, Callable[[Json], Any]] = {}
        self.file_system: FileSystem | None = None
        self.shell: Shell | None = None
        self.types: dict[str, type[Any]] = {}
        """The type of a run's answer by its id, and of the signal that a call waits for by the call's."""
        self._threads = threads
        self._history: list[bytes] = []
        self._tools: dict[str, Tool[..., Any]] = {}
        self._models: dict[str, HostModel] = {}

    def declare_model(self, model: AnyModel) -> Json:
        if not isinstance(model, HostModel):
            return {"model": model} if isinstance(model, str) else on_wire(vars(model))
        if model.id == HostModel.id and self._models.get(model.id, model) != model:
            raise ValueError("The session has another HostModel. Give each an id, by which the session stores it.")
        self._models[model.id] = model
        info = {"context_window": model.context_window, "priced": model.priced, "deferrable": bool(model.submit)}
        return on_wire({"model": f"host/{model.id}", "incremental": True, **info})

    def declare_tools(self, tools: Sequence[AnyTool]) -> Json:
        """The `tools`, `hostTools` and `subagents` that stand for these."""
        everyone = _with_children(tools)
        by_name = {tool.name: tool for tool in everyone if isinstance(tool, Tool)}
        for tool in everyone:
            if not isinstance(tool, Tool):
                continue
            if tool.is_unbound:
                raise TypeError(f"Tool {tool.name} is a method. Take it from an object, and not from the class.")
            if (by_name[tool.name].function, by_name[tool.name].options) != (tool.function, tool.options):
                raise ValueError(f"Two tools are named {tool.name}. Rename one.")
        self._tools.update(by_name)
        subagents = [tool for tool in tools if isinstance(tool, Subagent)]
        return {
            "tools": [tool for tool in tools if isinstance(tool, str)],
            "hostTools": [tool.declaration for tool in tools if isinstance(tool, Tool)],
            "subagents": [{**one.declaration, **self.declare_child(one.child)} for one in subagents],
        }

    def has_steps(self, name: str) -> bool:
        return self._tools[name].options.get("replay") == "steps"

    def declare_child(self, child: Child) -> Json:
        tools = self.declare_tools(child.get("tools", ()))
        tools["tools"] += [subagent["name"] for subagent in tools.pop("subagents")]
        model = self.declare_model(child["model"]) if "model" in child else None
        return on_wire({**child, **tools, "model": model})

    async def answer(self, connection: Connection, method: str, params: Json, cancelled: threading.Event) -> Any:
        port, name = method.split("/")
        run = partial(invoke, self._threads)
        if port == "tool":
            return await self._answer_tool(connection, name, params, cancelled)
        if port == "hook":
            result = await run(partial(self.hooks[params["hook"]], HOOK_EVENTS[params["hook"]](params["event"])))
            return {camel_case(key): value for key, value in result.items()} if isinstance(result, Mapping) else result
        if method == "host/validate":
            return await run(partial(problem_with, self.types[params["id"]], params["value"]))
        if port == "model":
            progress = Progress(connection, "model/update", params["streamId"], cancelled)
            function = getattr(self._models[params["model"]["id"]], name)
            if "kept" in params:
                params["request"]["messages"] = self._whole_history(params["kept"], params["request"]["messages"])
            subject = ModelRequest(params["request"]) if "request" in params else params.get("handle")
            return await run(partial(function, subject, progress))
        if port == "shell" and self.shell is not None:
            progress = Progress(connection, "shell/output", params["streamId"], cancelled)
            return {"exitCode": await run(partial(self.shell, params["command"], progress))}
        if port == "fileSystem" and self.file_system is not None:
            return await self._answer_files(self.file_system, name, params)
        return await run(partial(self.functions[method], params))

    def _whole_history(self, kept: int, added: list[Json]) -> list[Json]:
        """The server sends only new messages. Each request gets its own copies, which your model is free to change."""
        self._history[kept:] = map(marshal.dumps, added)
        return [*map(marshal.loads, self._history[:kept]), *added]

    async def _answer_tool(self, connection: Connection, name: str, params: Json, cancelled: threading.Event) -> Any:
        tool = self._tools[params["name"]]
        if name == "validate":
            return tool.validate(params["args"])
        execution = Execution(connection, self._threads, self.types, params, cancelled)
        ctx = ToolContext(execution, self.declare_child) if "callId" in params else None
        options: Mapping[str, Any] = {**tool.options, "execute": tool.function}
        function = options.get({"needsApproval": "needs_approval", "repeatKey": "repeat_key"}.get(name, name))
        if function is None:
            return tool.default_repeat_key(params["args"])
        value = await invoke(self._threads, tool.bind(function, params["args"], ctx))
        if name == "execute":
            return to_answer(value)
        if isinstance(value, Recovery):
            return {"status": value.status, "result": to_answer(value.result)["content"]}
        # As a JSON number, a 64-bit key would be refused.
        return str(value) if name in ("once", "repeatKey") and type(value) is int else value

    async def _answer_files(self, files: FileSystem, name: str, params: Json) -> Any:
        run, path = partial(invoke, self._threads), params["path"]
        if name == "readFile":
            data = await run(partial(files.read_file, path, params.get("offset", 0), params.get("length")))
            return base64.b64encode(data).decode()
        if name == "writeFile":
            await run(partial(files.write_file, path, base64.b64decode(params["data"])))
            return None
        methods = {"stat": files.stat, "readDir": files.read_dir, "realPath": files.real_path}
        return await run(partial(methods[name], path))


def _with_children(tools: Sequence[AnyTool]) -> list[AnyTool]:
    if isinstance(tools, str):
        raise TypeError(f"tools must be a list, such as [{tools!r}].")
    found = list(tools)
    for tool in tools:
        if isinstance(tool, Subagent):
            found += _with_children(tool.child.get("tools", ()))
        elif not isinstance(tool, str | Tool):
            raise TypeError(f"{tool!r} is not a tool. Put @tool above its definition.")
    return found


class StorageCallbacks:
    """Your storage, which all the sessions of a server share."""

    def __init__(self, storage: Storage, thread: Executor) -> None:
        self._storage = storage
        self._run = partial(invoke, thread)
        self._handles: dict[int, StorageHandle] = {}

    async def answer(self, method: str, params: Json) -> Any:
        name = method.removeprefix("storage/")
        if name == "list":
            return await self._run(self._storage.list)
        if name == "delete":
            await self._run(partial(self._storage.delete, params["sessionId"]))
        elif name == "open":
            opening = partial(self._storage.open, params["sessionId"], params["readOnly"])
            self._handles[params["handle"]] = await self._run(opening)
        elif name == "close":
            await self._run(self._handles.pop(params["handle"]).close)
        elif name == "append":
            append = self._handles[params["handle"]].append
            await self._run(partial(append, params["items"], params["expectedSeq"], params["sync"]))
        elif name == "latest":
            return await self._run(partial(self._handles[params["handle"]].latest, params["keyPrefix"]))
        else:
            query: Json = {key: params.get(key) for key in ("limit", "stream", "after", "before")}
            read = self._handles[params["handle"]].read
            return await self._run(partial(read, **query, reverse=params.get("reverse", False)))
        return None

    async def release(self) -> None:
        """Closes what a server that has gone left open, so that the next one is not locked out."""
        while self._handles:
            await self._run(self._handles.popitem()[1].close)
