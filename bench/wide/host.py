"""Prints the milliseconds of one turn, or of one run in a pool. Python supplies the model and the tool."""

import os
import sys
import time

from belay_harness import Agent, Belay, HostModel, ToolContext, tool

case, size = sys.argv[1], int(sys.argv[2])
CALL = {"toolCalls": [{"name": "work", "args": {}}]}


def turns(belay):
    calls = []

    @tool
    def work() -> int:
        """Counts."""
        calls.append(1)
        return len(calls)

    model = HostModel(lambda request, progress: CALL if len(calls) < size else "done")
    session = belay.open(model=model, tools=[work], budget={"turns": size + 1})
    start = time.perf_counter()
    assert session.prompt("go").text == "done" and len(calls) == size
    return start


def parcels(belay):
    @tool(replay="steps")
    def work(ctx: ToolContext) -> str:
        """Waits for a parcel."""
        ctx.step("label", lambda: "sent")
        ctx.wait_for("parcel")
        return ctx.step("refund", lambda: "paid")

    model = HostModel(lambda request, progress: CALL if len(request["messages"]) == 1 else "done")
    pool = belay.start_pool(Agent(model=model, tools=[work]))
    start = time.perf_counter()
    lanes = [pool.lane(f"{os.getpid()}-{n}") for n in range(size)]
    runs = [lane.submit("go") for lane in lanes]
    assert all(run.wait().reason == "signal" for run in runs)
    for lane in lanes:
        lane.signal("parcel", True)
    assert all(run.wait().text == "done" for run in runs)
    return start


with Belay(store=f"sqlite:{sys.argv[3]}", command=sys.argv[4:]) as belay:
    started = {"turns": turns, "parcels": parcels}[case](belay)
    print((time.perf_counter() - started) * 1000 / size)
