"""A support desk on Belay's pool. Its runs stream, wait for a supervisor, sleep, and survive any restart."""

import json
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, Depends, FastAPI, Header, HTTPException, Request
from fastapi.responses import JSONResponse, StreamingResponse

from belay_harness import Agent, AsyncBelay, AsyncPool, BelayError, Outcome, ToolContext, tool

SUPERVISOR_TOKEN = os.environ["SUPERVISOR_TOKEN"]
COOLING_OFF = timedelta(seconds=float(os.environ.get("COOLING_OFF_SECONDS", 60)))
LEDGER = Path("ledger.txt")


def book(line: str) -> str:
    """Stands in for a payment provider."""
    with LEDGER.open("a") as ledger:
        print(line, file=ledger)
    return line


@tool(replay="steps", needs_approval=True, once=lambda order: order)
def issue_refund(order: int, ctx: ToolContext) -> str:
    """Refund an order in full. The money is held for a while first.

    Args:
        order: The order's number.
    """
    ctx.step("hold", lambda: book(f"held {order}"))
    ctx.sleep(COOLING_OFF)
    return ctx.step("pay", lambda: book(f"paid {order} to {ctx.context['customer']}"), returns=str)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with AsyncBelay(store=os.environ.get("STORE", "sqlite:support.db")) as belay:
        app.state.pool = await belay.start_pool(Agent(tools=[issue_refund], system_prompt="You work at a shop."))
        yield


app = FastAPI(lifespan=lifespan)


def pool_of(request: Request) -> Any:
    return request.app.state.pool


def signed_in_customer(x_customer: Annotated[str, Header()]) -> str:
    """Trusts a header, as behind a proxy that signs people in. Put your own check here."""
    return x_customer


def check_supervisor(authorization: Annotated[str, Header()] = "") -> None:
    if not secrets.compare_digest(authorization.encode(), f"Bearer {SUPERVISOR_TOKEN}".encode()):
        raise HTTPException(403, "Only a supervisor may do this.")


Pool = Annotated[AsyncPool, Depends(pool_of)]
Customer = Annotated[str, Depends(signed_in_customer)]


@app.exception_handler(BelayError)
def refusal(_: Request, error: BelayError) -> JSONResponse:
    return JSONResponse({"code": error.code, "message": error.message}, 409)


@app.put("/runs/{run_id}", status_code=202)
async def ask(run_id: str, prompt: Annotated[str, Body(embed=True)], customer: Customer, pool: Pool) -> None:
    """Answers once the prompt is stored. It is safe to repeat."""
    await pool.lane(customer).submit(prompt, run_id=run_id, context={"customer": customer})


@app.get("/runs/{run_id}")
async def wait(run_id: str, customer: Customer, pool: Pool) -> dict[str, Any]:
    """Answers when the run has ended or needs a supervisor."""
    outcome: Outcome = await pool.lane(customer).run(run_id).wait()
    return {"status": outcome.status, "reason": outcome.reason, "text": outcome.text}


@app.get("/replies")
async def replies(customer: Customer, pool: Pool) -> StreamingResponse:
    """Server-sent events. `reset` replaces the text of the reply in flight, and `text` adds to it."""
    watch = await pool.watch(customer)

    def message(**fields: str) -> str:
        return f"data: {json.dumps(fields)}\n\n"

    async def messages() -> AsyncIterator[str]:
        async with watch:
            yield message(reset=watch.snapshot.lanes[0].streaming)
            async for event in watch:
                if event.type == "snapshot":
                    yield message(reset=event.snapshot.lanes[0].streaming)
                elif event.type == "message_start":
                    yield message(reset="")
                elif event.text:
                    yield message(text=event.text)

    return StreamingResponse(messages(), media_type="text/event-stream")


@app.get("/approvals", dependencies=[Depends(check_supervisor)])
async def approvals(pool: Pool, cursor: str | None = None) -> dict[str, Any]:
    page = await pool.pending(cursor=cursor)
    return {"items": [item for item in page.items if item.kind == "approval"], "cursor": page.cursor}


@app.post("/approvals/{customer}/{call_id}", status_code=202, dependencies=[Depends(check_supervisor)])
async def answer(customer: str, call_id: str, approved: Annotated[bool, Body(embed=True)], pool: Pool) -> None:
    lane = pool.lane(customer)
    await (lane.approve(call_id, by="supervisor") if approved else lane.deny(call_id, by="supervisor"))
