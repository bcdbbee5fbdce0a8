"""Answers the server's requests with your functions."""

import base64
import marshal
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from ._connection import Connection
from ._hooks import HOOK_EVENTS, Hook
from ._options import HookName, Model, on_wire
from ._output import problem_with
from ._ports import FileSystem, HostModel, Progress, Shell, Storage, StorageHandle
from ._request import Job, Request
from ._shape import shaped
from ._threads import Threads
from ._tools import AnyTool, Child, Subagent, Tool, ToolContext, to_answer
from ._values import Json
from ._waits import Execution, Recovery
from .types import Message, ModelRequest

AnyModel = str | Model | HostModel


class Callbacks:
    """Your side of one session."""

    def __init__(self, threads: Threads) -> None:
        self.hooks: dict[HookName, Hook] = {}
        self.functions: dict[str, Callable[[Json], Any]] = {}
        self.file_system: FileSystem | None = None
        self.shell: Shell | None = None
        self.types: dict[str, type[Any]] = {}
        """The type of a run's answer by its id, and of the signal that a call waits for by the call's."""
        self._threads = threads
        self._history: list[tuple[type[Json], bytes]] = []
        self._copies: list[Json] = []
        """Of the history's first messages, for the next request."""
        self._tools: dict[str, Tool[..., Any]] = {}
        self._models: dict[str, HostModel] = {}

    def declare_model(self, model: AnyModel) -> Json:
        if isinstance(model, str | Model):
            return {"model": model} if isinstance(model, str) else on_wire(vars(model))
        if not isinstance(model, HostModel):
            raise TypeError(
                f'A model is "PROVIDER/ID", a Model or HostModel(function), and not {type(model).__name__}.'
            )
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

    def job_for(self, connection: Connection, request: Request) -> Job:
        method, params = request.method, request.params
        port, name = method.split("/")
        if port == "tool":
            return self._tool_job(connection, name, request)
        if port == "hook":
            return Job(partial(self.hooks[params["hook"]], HOOK_EVENTS[params["hook"]](params["event"])), _respelt)
        if method == "host/validate":
            return Job(partial(problem_with, self.types[params["id"]], params["value"]))
        if port == "model":
            progress = Progress(connection, "model/update", params["streamId"], request.cancelled)
            if "kept" in params:
                params["request"]["messages"] = self._whole_history(params["kept"], params["request"]["messages"])
            subject = ModelRequest(params["request"]) if "request" in params else params.get("handle")
            function = partial(getattr(self._models[params["model"]["id"]], name), subject, progress)
            return Job(function, _respelt) if name in ("generate", "poll") else Job(function)
        if port == "shell" and self.shell is not None:
            progress = Progress(connection, "shell/output", params["streamId"], request.cancelled)
            return Job(partial(self.shell, params["command"], progress), lambda status: {"exitCode": status})
        if port == "fileSystem" and self.file_system is not None:
            return _file_job(self.file_system, name, params)
        return Job(partial(self.functions[method], params))

    def _whole_history(self, kept: int, added: list[Json]) -> list[Json]:
        """The server sends only new messages. Each request gets its own copies, which your model is free to change."""
        self._history[kept:] = [(type(shaped(message, Message)), marshal.dumps(message)) for message in added]
        del self._copies[kept:]
        self._copy_history()
        messages, self._copies = self._copies, []
        return messages

    def _copy_history(self) -> None:
        self._copies += [kind(marshal.loads(message)) for kind, message in self._history[len(self._copies) :]]

    def _tool_job(self, connection: Connection, name: str, request: Request) -> Job:
        params = request.params
        tool, args = self._tools[params["name"]], params["args"]
        if name == "validate":
            return Job(partial(tool.validate, args))

        def context() -> ToolContext:
            execution = Execution(connection, self._threads, self.types, params, request.cancelled)
            return ToolContext(execution, self.declare_child)

        if name == "execute":
            # A request to the model comes next, and its copies can be made while the server stores the result.
            request.on_end.append(self._copy_history)
            return Job(tool.bind(tool.function, args, context), to_answer)
        if name == "recover":
            return Job(tool.bind(tool.options["recover"], args, context), _recovery_answer)
        if name == "repeatKey" and tool.options.get("repeat_key") is None:
            return Job(partial(tool.default_repeat_key, args))
        options: Mapping[str, Any] = tool.options
        if name == "needsApproval":
            return Job(tool.bind(options["needs_approval"], args))
        key = tool.bind(options["once" if name == "once" else "repeat_key"], args)
        # As a JSON number, a 64-bit key would be refused.
        return Job(key, lambda value: str(value) if type(value) is int else value)


def _respelt(result: object) -> object:
    return on_wire(result) if isinstance(result, Mapping) else result


def _recovery_answer(found: object) -> object:
    if not isinstance(found, Recovery):
        return found
    answer = to_answer(found.result)
    return {"status": found.status, "result": answer if isinstance(answer, str) else answer["content"]}


def _nothing(_: object) -> None:
    return None


def _file_job(files: FileSystem, name: str, params: Json) -> Job:
    path = params["path"]
    if name == "readFile":
        read = partial(files.read_file, path, params.get("offset", 0), params.get("length"))
        return Job(read, lambda data: base64.b64encode(data).decode())
    if name == "writeFile":
        return Job(partial(files.write_file, path, base64.b64decode(params["data"])), _nothing)
    return Job(partial({"stat": files.stat, "readDir": files.read_dir, "realPath": files.real_path}[name], path))


def _with_children(tools: Sequence[AnyTool]) -> list[AnyTool]:
    if isinstance(tools, str | Tool | Subagent):
        raise TypeError('tools must be a list, such as [issue_refund, "read"].')
    found = list(tools)
    for tool in tools:
        if isinstance(tool, Subagent):
            found += _with_children(tool.child.get("tools", ()))
        elif not isinstance(tool, str | Tool):
            raise TypeError(f"{tool!r} is not a tool. Put @tool above its definition.")
    return found


class StorageCallbacks:
    """Your storage, which all the sessions of a server share."""

    def __init__(self, storage: Storage) -> None:
        self.handles: dict[int, StorageHandle] = {}
        self._storage = storage

    def job_for(self, method: str, params: Json) -> Job:
        name = method.removeprefix("storage/")
        if name == "list":
            return Job(self._storage.list)
        if name == "delete":
            return Job(partial(self._storage.delete, params["sessionId"]), _nothing)
        if name == "open":
            opening = partial(self._storage.open, params["sessionId"], params["readOnly"])
            return Job(opening, partial(self.handles.__setitem__, params["handle"]))
        if name == "close":
            return Job(self.handles.pop(params["handle"]).close, _nothing)
        handle = self.handles[params["handle"]]
        if name == "append":
            return Job(partial(handle.append, params["items"], params["expectedSeq"], params["sync"]), _nothing)
        if name == "latest":
            return Job(partial(handle.latest, params["keyPrefix"]))
        query: Json = {key: params.get(key) for key in ("limit", "stream", "after", "before")}
        return Job(partial(handle.read, **query, reverse=params.get("reverse", False)))
