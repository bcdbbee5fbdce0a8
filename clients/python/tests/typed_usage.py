"""Checked by mypy and never run: what a user's type checker must be able to tell."""

from dataclasses import dataclass
from typing import Any

from typing_extensions import assert_type

from belay_harness import Agent, AsyncBelay, Belay, Outcome, PoolRun, Run, Session, ToolContext, tool
from belay_harness.types import BeforeToolEvent, Snapshot


@dataclass
class Verdict:
    refund: bool


@tool(once=lambda order: order, needs_approval=True)
def refund(order: str, ctx: ToolContext) -> int:
    return len(order + ctx.idempotency_key)


@tool
def count(text: str) -> int:
    return len(text)


def waiting(ctx: ToolContext) -> None:
    assert_type(ctx.wait_for("verdict", schema=Verdict), Verdict | None)
    assert_type(ctx.wait_for("verdict", schema=Verdict, default="late"), Verdict | str)


def guard(event: BeforeToolEvent) -> dict[str, Any] | None:
    return {"block": {"reason": "No."}} if event.tool_name == "bash" else None


def blocking() -> None:
    with Belay(store="memory") as belay:
        session = assert_type(belay.open("s", tools=[refund, count, "read"], budget={"turns": 3}), Session)
        assert_type(count("text"), int)
        assert_type(session.prompt("Hi", run_id="1"), Outcome[Any])
        assert_type(session.prompt("Hi", output_schema=Verdict).output, Verdict | None)
        event = next(session.stream("Hi"))
        if event.type == "tool_start":
            assert_type(event.tool_name, str)
            print(event.tool_nmae)  # type: ignore[attr-defined]
        for entry in session.get_branch():
            if entry.type == "message" and entry.message.role == "toolResult":
                assert_type(entry.message.is_error, bool)
        belay.open(hooks={"before_tool": guard, "after_tool": lambda event: {"is_error": event.is_error}})
        pool = belay.start_pool(lambda id: Agent(tools=[refund]))
        assert_type(pool.lane("s").submit("Hi", output_schema=Verdict).wait().output, Verdict | None)
        assert_type(session.stream_approve("call", by="ana"), Run[Any])
        assert_type(pool.lane("s").approve("call"), PoolRun[Any])
        assert_type(session.watch().snapshot, Snapshot)
        assert_type(session.steer("Hi"), str)
        session.prompt("Hi", runId="1")  # type: ignore[call-arg]


async def asynchronous() -> None:
    async with AsyncBelay() as belay:
        session = await belay.open()
        assert_type((await session.stream("Hi", output_schema=Verdict).outcome()).output, Verdict | None)
