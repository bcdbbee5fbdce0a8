"""Checked by mypy and never run: what a user's type checker must be able to tell."""

from dataclasses import dataclass
from typing import Any

from typing_extensions import assert_type

from belay_harness import AsyncBelay, Belay, Event, Outcome, Session, ToolContext, tool


@dataclass
class Verdict:
    refund: bool


@tool(once=lambda order: order, needs_approval=True)
def refund(order: str, ctx: ToolContext) -> int:
    return len(order + ctx.idempotency_key)


@tool
def count(text: str) -> int:
    return len(text)


def blocking() -> None:
    with Belay(store="memory") as belay:
        session = assert_type(belay.open("s", tools=[refund, count, "read"], budget={"turns": 3}), Session)
        assert_type(count("text"), int)
        assert_type(session.prompt("Hi", run_id="1"), Outcome[Any])
        assert_type(session.prompt("Hi", output_schema=Verdict).output, Verdict | None)
        assert_type(next(session.stream("Hi")), Event)
        assert_type(session.steer("Hi"), str)
        session.prompt("Hi", runId="1")  # type: ignore[call-arg]


async def asynchronous() -> None:
    async with AsyncBelay() as belay:
        session = await belay.open()
        assert_type((await session.stream("Hi", output_schema=Verdict).outcome()).output, Verdict | None)
