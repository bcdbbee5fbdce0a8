import asyncio
import json
import pickle
import re
import shutil
import subprocess
import uuid
from dataclasses import dataclass

import pytest
from conftest import ROOT, results, script

import belay_harness
from belay_harness import (
    AgentHarnessError,
    AsyncBelay,
    Belay,
    HostModel,
    Model,
    RpcError,
    ServerError,
    SessionError,
    Subagent,
    ToolContext,
    tool,
)

ping = tool(lambda: "pong", name="ping", read_only=True)


def test_every_method_of_the_protocol_is_used_and_has_both_forms():
    schema = json.loads(subprocess.check_output(["node", ROOT / "dist/cli.js", "rpc", "--schema"]))
    source = "".join(file.read_text() for file in (ROOT / "clients/python/src").rglob("*.py"))
    served = [method for method in schema["methods"] if method["x-handled-by"] == "server"]
    assert [m["name"] for m in served if not re.search(rf'["/]{m["name"].split("/")[-1]}"', source)] == []

    def public(cls):
        return {name for name in dir(cls) if not name.startswith("_")}

    for name in ("Belay", "Session", "Lane", "Events", "Run", "Watch", "Pool", "PoolLane", "PoolRun"):
        assert public(getattr(belay_harness, name)) == public(getattr(belay_harness, f"Async{name}"))


def test_a_stream_gives_a_runs_events_and_then_its_outcome(belay):
    session = belay.open(model=script(("ping", {}), "Hello."), tools=[ping])
    run = session.stream("Hi")
    events = list(run)
    assert (events[0].type, events[-1].type) == ("run_start", "run_end")
    assert "".join(event.text for event in events) == run.outcome().text == "Hello."


def test_a_suspended_run_streams_on_after_an_approval_a_denial_and_a_resume(belay):
    pay = tool(lambda: "Paid.", name="pay", needs_approval=True)
    session = belay.open(model=script(("pay", {}), ("pay", {}), "Done."), tools=[pay])
    first = session.prompt("Pay twice", budget={"turns": 2})

    approved = session.stream_approve(first.pending[0].call_id, by="ana")
    assert [event.content[0].text for event in approved if event.type == "tool_end"] == ["Paid."]
    denied = session.stream_deny(approved.outcome().pending[0].call_id, "Once is enough.")
    assert [event.is_error for event in denied if event.type == "tool_end"] == [True]
    assert denied.outcome().reason == "budget"
    resumed = session.stream_resume(budget={"turns": 3})
    assert "".join(event.text for event in resumed) == resumed.outcome().text == "Done."
    with pytest.raises(AgentHarnessError):
        list(session.stream_resume())


def test_a_uuid_serves_as_the_id_of_a_session_and_of_a_run(belay):
    session_id, run_id = uuid.uuid4(), uuid.uuid4()
    run = belay.open(session_id, model=script("[1]")).stream("Hi", run_id=run_id, output_schema=list[int])
    assert {event.run_id for event in run} == {str(run_id)}
    assert run.outcome().output == [1]
    [listed] = (one for one in belay.list_sessions() if one["id"] == str(session_id))
    assert listed.keys() == {"id", "updatedAt"}


def test_replies_and_blocks_may_be_in_snake_case_with_data_as_bytes(belay):
    calling = {"tool_calls": [{"name": "ping", "args": {}}], "usage": {"cache_read": 2}}
    session = belay.open(model=HostModel(lambda request, _: "Seen." if request.messages[1:] else calling), tools=[ping])
    outcome = session.prompt([{"type": "image", "mime_type": "image/png", "data": b"\x89PNG"}])
    assert outcome.usage.cache_read == 2
    assert results(session) == ["pong"]
    assert session.build_context().messages[0].content == [
        {"type": "image", "mimeType": "image/png", "data": "iVBORw=="}
    ]


def test_a_function_is_refused_as_a_model_so_that_no_default_takes_its_place(belay):
    with pytest.raises(TypeError, match="HostModel"):
        belay.open(model=lambda request, progress: "Hello.")


def test_an_environment_that_no_process_can_have_is_an_error_and_no_hang():
    with pytest.raises(ServerError, match="not int"):
        Belay(store=None, env={"PORT": 8080})


def test_refusals_and_failures_are_typed(belay):
    session = belay.open(model=script())
    with pytest.raises(AgentHarnessError) as refusal:
        list(session.lane("missing").stream("Hi"))
    assert pickle.loads(pickle.dumps(refusal.value)).code == "lane_not_found"
    with pytest.raises(RpcError, match="modle"):
        belay.open(modle="x")
    with pytest.raises(SessionError, match="open already"):
        belay.open(session.id)
    with pytest.raises(AgentHarnessError, match="IndexError"):
        session.prompt("Hi").raise_for_status()
    assert "secret" not in repr(Model("openai/x", api_key="secret"))


def test_structured_output_is_an_instance_of_the_type(belay):
    @dataclass
    class Verdict:
        refund: bool

    session = belay.open(model=script("not JSON", '{"refund": true}'))
    assert session.prompt("Decide", output_schema=Verdict).output == Verdict(refund=True)


def test_hooks_are_functions_and_a_guard_that_raises_blocks(belay):
    model = script(("ping", {}), ("ping", {}), "One.", ("ping", {}), "Two.")
    answers = iter([{"block": {"reason": "Not today."}}])
    session = belay.open(model=model, tools=[ping], hooks={"before_tool": lambda event: next(answers)})
    session.prompt("Go")
    session.set_hook("before_tool", None)
    session.prompt("Again")
    first, second, third = results(session)
    assert ("Not today." in first, "hook failed" in second, third) == (True, True, "pong")


def test_functions_give_the_system_prompt_and_stop_a_run(belay):
    prompts = []

    def generate(request, _):
        prompts.append(request["systemPrompt"])
        return {"toolCalls": [{"name": "ping"}]}

    options = {"system_prompt": lambda at: f"On {at['lane']}", "should_stop_after_turn": lambda turn: turn["turn"] == 2}
    assert belay.open(model=HostModel(generate), tools=[ping], **options).prompt("Go").status == "completed"
    assert prompts == ["On main"] * 2


def test_a_budget_suspends_until_it_is_lifted(belay):
    session = belay.open(model=script(("ping", {}), "Done."), tools=[ping], retry={"max_attempts": 2})
    assert session.prompt("Go", budget={"turns": 1}).reason == "budget"
    assert session.resume(budget={"turns": 5}).text == "Done."


def test_manual_drive_queues_and_a_watch(belay):
    session = belay.open(model=script("Unused.", "Steered.", "Followed."), drive="manual")
    assert session.prompt("Go").reason == "manual"
    with session.watch() as watch:
        assert session.peek_action()["type"] == "provider_request"
        session.steer("Left")
        session.follow_up("More")
        assert session.cancel_queued(session.next_run("Never"))
        session.execute_action("Injected.")
        assert session.run_to_completion().text == "Followed."
        session.wait_for_idle()
    assert watch.snapshot["status"] == "running"
    assert [event.type for event in watch][-1] == "run_end"


def test_settings_skills_templates_and_the_tree(belay):
    skills = [{"name": "greet", "description": "Greets", "body": "Say hello."}]
    session = belay.open(model=script(*"ABC"), skills=skills, templates=[{"name": "t", "body": "Fix $1"}])
    session.skill("greet")
    run_id = session.prompt_from_template("t", ["it"]).run_id
    assert session.get_outcome(run_id).text == "B"
    first, reply, asked, _ = session.get_branch()
    assert asked["message"]["content"][0]["text"] == "Fix it"

    lane = session.create_lane("side", reply["id"])
    lane.set_model(script("", "Other.", id="other"))
    lane.set_thinking_level("high")
    session.set_tools(["ls"])
    session.add_tool(ping)
    lane.set_active_tools(["ping"])
    assert lane.prompt("Hi").text == "Other."
    assert (lane.snapshot()["thinkingLevel"], [one["name"] for one in session.get_tools()][-1]) == ("high", "ping")
    assert session.get_entry(lane.append("note", {"a": 1}))["data"] == {"a": 1}
    assert session.compact().status == session.navigate_tree(None).status == "completed"
    assert (session.status()["leafId"], session.entries(limit=1)) == (None, [first])
    assert session.records(lane="side")[0]["lane"] == "side"


def test_fork_export_import_list_and_delete(belay):
    with belay.open(model=script("Hello.")) as session:
        session.prompt("Hi")
        session.set_name("First")
        session.set_fact("k", [1])
        session.set_config({"mine": 1})
        session.set_label(session.status()["leafId"], "here")
        copies = [session.fork(), belay.import_session(session.export())]
    with belay.open(session.id, model=script()) as again:
        assert again.get_config()["mine"] == 1
    for id in copies:
        with belay.open(id, model=script()) as copy:
            assert (copy.get_name(), copy.get_fact("k"), [*copy.get_labels().values()]) == ("First", [1], ["here"])
    belay.delete_session(copies[0])
    stored = {info["id"] for info in belay.list_sessions()}
    assert [id in stored for id in copies] == [False, True]


def test_asyncio_runs_lanes_side_by_side_and_only_abort_aborts():
    async def main():
        waiting, cancelled = asyncio.Event(), asyncio.Event()

        @tool
        async def wait(ctx: ToolContext):
            waiting.set()
            try:
                await asyncio.sleep(600)
            finally:
                cancelled.set()

        async with AsyncBelay(store="memory") as belay, await belay.open(model=script(("wait", {})), tools=[wait]) as s:
            task = asyncio.create_task(s.prompt("Go", run_id="r"))
            await waiting.wait()
            side = await s.create_lane("side")
            await side.set_model(script("Meanwhile.", id="side"))
            assert "".join([event.text async for event in side.stream("Hi")]) == "Meanwhile."
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            joined = s.stream("Go", run_id="r")
            for waiting_again in (s.prompt("Go", run_id="r"), s.wait_for_idle(), joined.outcome()):
                with pytest.raises(asyncio.TimeoutError):
                    await asyncio.wait_for(waiting_again, 0.02)
            assert (await s.snapshot())["status"] == "running"
            assert not cancelled.is_set()
            await s.abort()
            assert cancelled.is_set()
            assert (await joined.outcome()).status == "aborted"

    asyncio.run(main())


def test_an_abort_with_an_error_fails_the_run(belay):
    session = belay.open(model=script(("ping", {})), tools=[ping], budget={"turns": 1})
    assert session.prompt("Hi").reason == "budget"
    with pytest.raises(AgentHarnessError, match="Enough"):
        session.abort(AgentHarnessError("attempts_exhausted", "Enough.")).raise_for_status()


def test_an_option_that_a_call_does_not_have_is_refused(belay):
    session = belay.open(model=script())
    for call in (
        lambda: belay.open(session_id="other"),
        lambda: session.prompt("Hi", lane="side"),
        lambda: session.stream("Hi", start_after=None),
        lambda: tool(lambda: 1, needs_aproval=True),
        lambda: Subagent("s", "", budget={}),
    ):
        with pytest.raises(TypeError, match="has no option"):
            call()


def test_an_iterator_that_is_not_read_stops_growing(belay, monkeypatch):
    monkeypatch.setattr("belay_harness._events._MAX_UNREAD", 2)
    session = belay.open(model=script("Hello."))
    events = session.events()
    assert session.prompt("Hi").text == "Hello."
    assert next(events).type == "run_start"
    with pytest.raises(RpcError, match="unread"):
        list(events)


def test_a_credential_reaches_the_shell_only_if_it_is_passed_on():
    model = script(("bash", {"command": "echo $A_TOKEN-$B_TOKEN"}), "Done.")
    with Belay(store="memory", env={"A_TOKEN": "first", "B_TOKEN": "second"}) as belay:
        session = belay.open(model=model, tools=["bash"], env=["B_TOKEN"])
        session.prompt("Go")
        assert results(session)[0].strip() == "-second"


@pytest.mark.skipif(not shutil.which("bwrap"), reason="It needs bubblewrap.")
def test_a_sandbox_shows_only_the_working_directory_and_what_is_readable(belay, tmp_path):
    for name in ("project", "sdk", "private"):
        (tmp_path / name).mkdir()
    model = script(("bash", {"command": "echo ../*"}), "Done.")
    sandbox = {"readable": [str(tmp_path / "sdk")]}
    session = belay.open(model=model, tools=["bash"], cwd=tmp_path / "project", sandbox=sandbox)
    session.prompt("Look")
    assert results(session)[0].split() == ["../project", "../sdk"]


def test_a_misspelt_hook_is_refused_and_leaves_the_others_working(belay):
    session = belay.open(model=script("Hello."))
    with pytest.raises(RpcError):
        session.set_hook("before_runs", print)
    session.set_hook("after_response", lambda _: {"content": "Changed."})
    assert session.prompt("Hi").text == "Changed."
