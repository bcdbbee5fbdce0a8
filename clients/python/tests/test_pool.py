import asyncio
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest
from conftest import eventually, is_running, script

from belay_harness import (
    Agent,
    AgentHarnessError,
    AsyncBelay,
    Belay,
    HostModel,
    SessionError,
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
        eventually(lambda: not pool._twin._link.held)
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


@pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGTERM])
def test_a_pool_outlives_its_server_with_its_waits_and_watches_and_repeats_no_effect(tmp_path, death):
    paid, release = [], threading.Event()

    def agent(session_id):
        def pay():
            paid.append(session_id)
            release.wait(60)

        return Agent(model=script(("pay", {}), "Done."), tools=[tool(pay)])

    ids = [f"customer-{number}" for number in range(12)]
    with Belay(store=f"sqlite:{tmp_path / 'agent.db'}") as belay, ThreadPoolExecutor(len(ids)) as threads:
        pool = belay.start_pool(agent, concurrency=4)
        waits = [threads.submit(pool.lane(id).submit("Pay").wait) for id in ids]
        eventually(lambda: len(paid) == 4)
        cut_off, pid = set(paid), belay.pid
        watch = pool.watch(paid[0])
        os.kill(pid, death)
        eventually(lambda: not is_running(pid))
        release.set()
        assert {wait.result(60).status for wait in waits} == {"completed"}
        assert {item.session_id for item in pool.pending().items} == cut_off
        assert next(event for event in watch if event.type == "snapshot").snapshot.session_id == paid[0]
    assert sorted(paid) == sorted(ids)


def test_a_run_that_kills_every_server_is_given_up_on_and_the_pool_goes_on(tmp_path):
    def generate(request, _):
        if request.messages[0].content[0].text == "Die":
            os.kill(belay.pid, signal.SIGKILL)
        return "Alive."

    with Belay(store=f"sqlite:{tmp_path / 'agent.db'}") as belay:
        pool = belay.start_pool(Agent(model=HostModel(generate), retry={"max_attempts": 2}))
        assert pool.lane("poison").submit("Die").wait(120).status == "failed"
        assert pool.lane("other").submit("Hi").wait(60).text == "Alive."


def test_an_approver_is_told_that_a_call_would_repeat_an_uncertain_one(belay):
    @tool
    def pay():
        raise TimeoutError("The bank did not answer.")

    with belay.start_pool(Agent(model=script(("pay", {}), ("pay", {})), tools=[pay])) as pool:
        pool.lane("repeat").submit("Pay").wait()
        items = {item.kind: item for item in pool.pending(prefix="repeat").items}
        pool.delete("repeat")
    assert items["approval"].repeats == items["uncertain"].call_id


@pytest.mark.parametrize(
    ("agent", "problem"),
    [
        ({"tools": [print]}, "is not a tool"),
        ({"hooks": {"before_tools": print}}, "has no option before_tools"),
        ({"model": print}, "A model is"),
        ("anthropic/claude-sonnet-4-6", "must be an Agent"),
    ],
)
def test_a_wrong_agent_is_refused_before_it_can_fail_a_run(belay, agent, problem):
    with pytest.raises(TypeError, match=problem):
        belay.start_pool(agent).close()
