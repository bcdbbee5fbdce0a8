import asyncio
import os
import signal
import threading
from dataclasses import dataclass

import pytest
from conftest import eventually, is_running, script

from belay_harness import (
    Agent,
    AgentHarnessError,
    AsyncBelay,
    Belay,
    HostModel,
    ServerError,
    SessionError,
    ToolContext,
    tool,
)


def test_each_session_gets_its_own_agent_and_is_let_go_when_idle(belay):
    def agent(session_id):
        whoami = tool(lambda: session_id, name="whoami", read_only=True)

        def generate(request, _):
            last = request["messages"][-1]
            return {"toolCalls": [{"name": "whoami"}]} if last["role"] == "user" else last["content"][0]["text"]

        return Agent(model=HostModel(generate), tools=[whoami])

    with belay.start_pool(agent) as pool:
        runs = [pool.lane(f"own-{number}").submit("Who?") for number in range(20)]
        assert [run.wait().text for run in runs] == [f"own-{number}" for number in range(20)]
        eventually(lambda: not pool._twin._host.held)
        page = pool.sessions(prefix="own-", limit=15)
        rest = pool.sessions(prefix="own-", cursor=page.cursor)
        assert {(one.state, one.last_status) for one in page.sessions} == {("idle", "completed")}
        assert len({one.id for one in page.sessions + rest.sessions}) == 20
        assert pool.delete("own-0")
        assert pool.prune(idle_for_ms=0, prefix="own-") == 19
    with pytest.raises(AgentHarnessError, match="closed"):
        pool.sessions()


def test_what_needs_a_person_is_listed_and_answered(belay):
    @dataclass
    class Verdict:
        paid: bool

    @tool(needs_approval=True)
    def pay(order: str):
        raise TimeoutError("The bank did not answer.")

    with belay.start_pool(Agent(model=script(("pay", {"order": "1"}), '{"paid": false}'), tools=[pay])) as pool:
        lane = pool.lane("person")
        run = lane.submit("Pay", output_schema=Verdict)
        assert run.wait().reason == "approval"
        [item] = pool.pending(prefix="person").items
        assert (item.kind, item.session_id, item.args) == ("approval", "person", {"order": "1"})
        assert lane.approve(item.call_id).wait().status == "completed"
        assert run.wait().output == Verdict(paid=False)
        [item] = pool.pending(prefix="person").items
        assert item.kind == "uncertain"
        lane.settle(item.call_id, "not_run")
        eventually(lambda: pool.pending(prefix="person").items == [])
        with pytest.raises(SessionError):
            pool.lane("nobody").signal("parcel")


def test_asyncio_watches_a_session_and_a_timeout_ends_only_the_wait():
    async def main():
        go_on = asyncio.Event()

        async def generate(request, progress):
            await go_on.wait()
            progress.update("Hello.")
            return "Hello."

        async def agent(_):
            return Agent(model=HostModel(generate))

        async with AsyncBelay(store="memory") as belay:
            pool = await belay.start_pool(agent)
            watch = await pool.watch("s")
            run = await pool.lane("s").submit("Hi")
            with pytest.raises(TimeoutError):
                await run.wait(0.02)
            go_on.set()
            assert (await run.wait()).text == "Hello."
            await pool.close()
            assert "".join([event.text async for event in watch]) == "Hello."

    asyncio.run(main())


def test_a_function_that_gives_no_agent_is_reported(belay):
    problems = []
    with belay.start_pool(lambda _: {"modle": "x"}, on_problem=lambda *problem: problems.append(problem)) as pool:
        pool.lane("broken").submit("Hi")
        eventually(lambda: problems)
        pool.delete("broken")
    message, session_id = problems[0]
    assert "modle" in message
    assert session_id == "broken"


def test_after_the_server_is_killed_the_next_pool_finishes_every_run_and_repeats_no_effect(tmp_path):
    store, paid, release = f"sqlite:{tmp_path / 'agent.db'}", [], threading.Event()

    def agent(session_id):
        def pay(ctx: ToolContext):
            paid.append(session_id)
            release.wait(60)

        return Agent(model=script(("pay", {}), "Done."), tools=[tool(pay)])

    ids = [f"customer-{number}" for number in range(12)]
    with Belay(store=store) as belay:
        pool = belay.start_pool(agent, concurrency=4)
        runs = [pool.lane(id).submit("Pay", run_id="r") for id in ids]
        eventually(lambda: len(paid) == 4)
        os.kill(belay.pid, signal.SIGKILL)
        eventually(lambda: not is_running(belay.pid))
        cut_off = set(paid)
        release.set()
        with pytest.raises(ServerError):
            runs[0].wait()

    with Belay(store=store) as belay:
        pool = belay.start_pool(agent)
        assert {pool.lane(id).run("r").wait().status for id in ids} == {"completed"}
        assert {item.session_id for item in pool.pending().items} == cut_off
    assert sorted(paid) == sorted(ids)
