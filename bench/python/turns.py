"""Prints the milliseconds of a turn on SQLite, with a tool in Python that returns 1 KB.

Usage: turns.py SUBJECT TURNS SERVER SESSIONS_AT_ONCE [URL]. The model is Anthropic's at URL, or else a Python function.
"""

import itertools
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor

START = time.perf_counter()
TOTAL_TURNS = 200
SYSTEM = "You are a benchmark."
MODEL = "claude-sonnet-4-6"
subject, turns, server, at_once = sys.argv[1], *map(json.loads, sys.argv[2:5])
url = sys.argv[5] if len(sys.argv) > 5 else None
calls, goal = [], 1


def work(n: int) -> str:
    """Returns 1 KB of text."""
    calls.append(n)
    return f"{n} ~".ljust(1024, "x")


def next_call(history, last_result):
    """A run advances only if the last result and the whole history have reached the model."""
    done = int(last_result.split()[0]) if last_result else 0
    assert history == 1 + 2 * done
    return {"name": "work", "args": {"n": done + 1}} if done < goal else None


def belay():
    from belay_harness import Belay, HostModel, Model, tool

    def generate(request, _):
        last = request.messages[-1]
        call = next_call(len(request.messages), last.role == "toolResult" and last.content[0].text)
        return {"toolCalls": [call]} if call else "done"

    client = Belay(store="sqlite:agent.db", command=server)
    model = Model(f"anthropic/{MODEL}", base_url=url, api_key="none") if url else HostModel(generate)
    options = {"model": model, "tools": [tool(work)], "budget": {"turns": turns + 1}}
    return lambda id: client.open(id, system_prompt=SYSTEM, compaction=False, **options).prompt("go").text


def langgraph():
    """`delta` is the opt-in channel that stores only new messages. With `async` a step does not wait for its write."""
    import sqlite3
    from typing import Annotated

    from langchain.agents import AgentState, create_agent
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langgraph.channels.delta import DeltaChannel
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph.message import _messages_delta_reducer

    ids = itertools.count()

    class Scripted(BaseChatModel):
        _llm_type = property(lambda _: "scripted")

        def bind_tools(self, *_, **__):
            return self

        def _generate(self, messages, *_, **__):
            call = next_call(len(messages) - 1, messages[-1].type == "tool" and messages[-1].content)
            reply = AIMessage("", tool_calls=[{**call, "id": f"call_{next(ids)}"}]) if call else AIMessage("done")
            return ChatResult(generations=[ChatGeneration(message=reply)])

    class DeltaState(AgentState):
        messages: Annotated[list, DeltaChannel(_messages_delta_reducer)]

    saver = SqliteSaver(sqlite3.connect("agent.db", check_same_thread=False))
    state = DeltaState if "delta" in subject else None
    model = Scripted()
    if url:
        from langchain_anthropic import ChatAnthropic

        model = ChatAnthropic(model=MODEL, base_url=f"{url}/whole", api_key="none", max_tokens=1000)
    agent = create_agent(model, [work], system_prompt=SYSTEM, checkpointer=saver, state_schema=state)

    def run(id):
        config = {"configurable": {"thread_id": id}, "recursion_limit": 2 * turns + 10}
        durability = "async" if "async" in subject else "sync"
        return agent.invoke({"messages": [("user", "go")]}, config, durability=durability)["messages"][-1].content

    return run


run = belay() if subject == "belay" else langgraph()


def time_runs(name):
    """About `TOTAL_TURNS` turns, or one run for each session at once. Each run is in a new session."""
    ids = [f"{name} {number}" for number in range(max(at_once, TOTAL_TURNS // turns))]
    calls.clear()
    start = time.perf_counter()
    with ThreadPoolExecutor(at_once) as threads:
        assert all(text.startswith("done") for text in threads.map(run, ids))
    assert len(calls) == len(ids) * turns
    return (time.perf_counter() - start) * 1000 / len(calls)


# A service pays once for its imports, its server and its store. A first run takes them in.
assert run("start").startswith("done")
start_ms, goal = (time.perf_counter() - START) * 1000, turns
print(json.dumps({"startMs": start_ms, "firstMs": time_runs("first"), "turnMs": time_runs("second")}))
