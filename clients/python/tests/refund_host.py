"""A host that refunds an order in the current directory. The refund takes effect and then hangs."""

import asyncio
import os
import signal
import sys
import threading
import time
from pathlib import Path

from conftest import script

from belay_harness import AsyncBelay, Belay, Recovery, tool

LEDGER = Path("ledger")


def refund_tool(after=lambda: None, **options):
    def refund(order: str) -> str:
        with LEDGER.open("a") as ledger:
            ledger.write(f"{order}\n")
        after()
        return "Refunded."

    return tool(refund, **options)


def recover(order):
    return Recovery("done", "Found in the ledger.") if order in LEDGER.read_text() else Recovery("not_run")


def open_session(belay, refund, retries=0):
    calls = [("refund", {"order": "1042"})] * (1 + retries)
    return belay.open("customer", model=script(*calls, "Done."), tools=[refund])


async def serve_until_signalled():
    """Stops as uvicorn does: it cancels the handlers that are still at work, and then ends the lifespan."""
    stop, stopped = asyncio.Event(), threading.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop.set)
    async with AsyncBelay(store="sqlite:agent.db") as belay:
        print(belay.pid, flush=True)
        session = await open_session(belay, refund_tool(stopped.wait))
        handler = asyncio.create_task(session.prompt("Refund 1042", run_id="run"))
        await stop.wait()
        handler.cancel()
        await asyncio.wait([handler])
        threading.Timer(0.1, stopped.set).start()


async def die_of_cancellation():
    started = asyncio.Event()

    @tool
    async def refund(order: str) -> None:
        LEDGER.write_text(f"{order}\n")
        started.set()
        await asyncio.sleep(600)

    belay = await AsyncBelay(store="sqlite:agent.db").__aenter__()
    print(belay.pid, flush=True)
    (await open_session(belay, refund)).stream("Refund 1042")
    await started.wait()


if __name__ == "__main__":
    if "asyncio" in sys.argv:
        asyncio.run(die_of_cancellation())
        sys.exit()
    if "shutdown" in sys.argv:
        asyncio.run(serve_until_signalled())
        sys.exit()
    belay = Belay(store="sqlite:agent.db")
    print(belay.pid, flush=True)
    if "fork" in sys.argv and os.fork() == 0:
        sys.stdin.read()
        os._exit(0)
    if "interrupt" in sys.argv:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        stopped = threading.Event()
        with belay:
            try:
                open_session(belay, refund_tool(stopped.wait)).prompt("Refund 1042", run_id="run")
            finally:
                threading.Timer(0.1, stopped.set).start()
    elif "forget" not in sys.argv:
        open_session(belay, refund_tool(lambda: time.sleep(600))).prompt("Refund 1042")
