"""Prints the milliseconds of one turn in which Python supplies the model and the tool."""

import sys
import time

from belay_harness import Belay, HostModel, tool

turns = int(sys.argv[1])
calls = 0


@tool
def work() -> int:
    """Counts."""
    global calls
    calls += 1
    return calls


def generate(request: object, progress: object) -> object:
    return {"toolCalls": [{"name": "work", "args": {}}]} if calls < turns else "done"


with Belay(store=f"sqlite:{sys.argv[2]}", command=sys.argv[3:]) as belay:
    session = belay.open(model=HostModel(generate), tools=[work], budget={"turns": turns + 1})
    start = time.perf_counter()
    assert session.prompt("go").text == "done" and calls == turns
    print((time.perf_counter() - start) * 1000 / turns)
