"""What a session's agent is made of."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._callbacks import AnyModel, Callbacks
from ._hooks import Hook, Hooks
from ._options import HookName, PlainOptions, check_options, on_wire
from ._ports import FileSystem, Shell, Soon
from ._tools import AnyTool
from ._values import Json


class Agent(PlainOptions, total=False):
    """A session's model, tools and settings: the options of `open`, and what a pool asks you for."""

    model: AnyModel
    """Default: the one that the session last ran with, or else the one whose key is in the environment."""
    models: Sequence[AnyModel]
    """How to reach other models that the session has stored."""
    tools: Sequence[AnyTool]
    hooks: Hooks | Mapping[HookName, Hook]
    system_prompt: str | Callable[[Json], Soon[str]]
    """A function is called before each request, with the `lane` and the run's `context`."""
    should_stop_after_turn: Callable[[Json], Soon[bool]]
    file_system: FileSystem
    shell: Shell


def declare_agent(callbacks: Callbacks, agent: Mapping[str, Any]) -> Json:
    """Keeps the options that are code, and tells the server of them."""
    options = {name: value for name, value in agent.items() if value is not None}
    params: Json = {}
    if "tools" in options:
        params |= callbacks.declare_tools(options.pop("tools"))
    params["models"] = [callbacks.declare_model(model) for model in options.pop("models", ())]
    if "model" in options:
        params |= callbacks.declare_model(options.pop("model"))
    callbacks.hooks.update(options.pop("hooks", {}))
    check_options("hooks", callbacks.hooks, Hooks)
    params["hooks"] = list(callbacks.hooks)
    callbacks.file_system, callbacks.shell = options.pop("file_system", None), options.pop("shell", None)
    ports = {"fileSystem": callbacks.file_system, "shell": callbacks.shell}
    params["hostAdapters"] = [name for name, port in ports.items() if port is not None]
    if callable(options.get("system_prompt")):
        callbacks.functions["host/systemPrompt"] = options.pop("system_prompt")
        params["dynamicSystemPrompt"] = True
    if "should_stop_after_turn" in options:
        callbacks.functions["host/shouldStopAfterTurn"] = options.pop("should_stop_after_turn")
        params["shouldStopAfterTurn"] = True
    return params | on_wire(options)


def declare_pool_agent(callbacks: Callbacks, agent: object) -> Json:
    if not isinstance(agent, Mapping):
        raise TypeError(f"A pool's agent must be an Agent, and not {type(agent).__name__}.")
    check_options("An agent", agent, Agent)
    return declare_agent(callbacks, agent)
