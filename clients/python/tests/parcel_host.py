"""A pool that takes a parcel back, in the current directory. It kills itself or its server at a given point."""

import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

from conftest import script

from belay_harness import Agent, Belay, Recovery, ToolContext, tool

LEDGER = Path("ledger")
DAY = 24 * 3_600_000


@dataclass
class Parcel:
    intact: bool


def effects():
    return LEDGER.read_text().splitlines() if LEDGER.exists() else []


def take_back(belay, reach=lambda point: None):
    """Does all that a customer and a carrier would. Every part is safe to repeat."""

    def effect(line):
        kind = line.split()[0]
        reach(f"before the {kind}")
        with LEDGER.open("a") as ledger:
            ledger.write(f"{line}\n")
        reach(f"during the {kind}")
        return line

    def find(line):
        return Recovery("done", line) if line in effects() else Recovery("not_run")

    @tool(replay="steps")
    def return_parcel(order: str, ctx: ToolContext):
        label, refund = f"label {order}", f"refund {order} to {ctx.context['user']}"
        ctx.step("label", lambda: effect(label), recover=lambda: find(label))
        reach("after the label")
        if not ctx.wait_for(f"parcel:{order}", schema=Parcel, timeout_ms=14 * DAY):
            return "It never came back."
        reach("after the parcel")
        paid = ctx.step("refund", lambda: effect(refund))
        reach("after the refund")
        return paid

    pool = belay.start_pool(Agent(model=script(("return_parcel", {"order": "1042"}), "Done."), tools=[return_parcel]))
    lane = pool.lane("customer")
    run = lane.submit("Return 1042", run_id="run", context={"user": "u7"})
    if run.wait().reason == "signal":
        reach("while waiting")
        lane.signal("parcel:1042", {"intact": True}, id="webhook")
    return run.wait()


if __name__ == "__main__":
    victim, fatal_point = sys.argv[1:]
    with Belay(store="sqlite:agent.db") as belay:
        print(belay.pid, flush=True)

        def die(point):
            if point == fatal_point:
                os.kill(belay.pid if victim == "server" else os.getpid(), signal.SIGKILL)
                os._exit(9)

        take_back(belay, die)
