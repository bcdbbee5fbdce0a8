import asyncio
import contextlib
import subprocess
import sys
import threading
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from conftest import eventually, is_running, results, script
from parcel_host import Parcel, effects, take_back
from pydantic import BaseModel, field_validator

from belay_harness import Agent, AgentHarnessError, Belay, HostModel, ModelError, ToolContext, ToolError, tool


def start(belay, function, *replies, **options):
    one = tool(function, **{"name": "t", "replay": "steps", **options})
    session = belay.open(model=script(("t", {}), *(replies or ["Done."])), tools=[one])
    return session, session.prompt("Go", context={"user": "u7"})


@pytest.mark.parametrize(
    ("victim", "point", "refunds", "doubts"),
    [
        ("host", "before the label", 1, {0}),
        ("server", "during the label", 1, {0}),
        ("host", "after the label", 1, {0}),
        ("server", "while waiting", 1, {0}),
        ("server", "after the parcel", 1, {0}),
        ("server", "before the refund", 0, {1}),
        ("host", "during the refund", 1, {1}),
        # The kill may come before the step's result has reached the disk.
        ("server", "after the refund", 1, {0, 1}),
    ],
)
def test_a_return_sends_one_label_and_pays_at_most_once(tmp_path, monkeypatch, victim, point, refunds, doubts):
    monkeypatch.chdir(tmp_path)
    command = [sys.executable, Path(__file__).with_name("parcel_host.py"), victim, point]
    first = subprocess.run(command, stdout=subprocess.PIPE, timeout=60)
    assert abs(first.returncode) == 9
    eventually(lambda: not is_running(int(first.stdout)))
    with Belay(store="sqlite:agent.db") as belay:
        outcome = take_back(belay)
    assert outcome.status == "completed"
    assert len(outcome.uncertain) in doubts
    assert effects() == ["label 1042"] + ["refund 1042 to u7"] * refunds


@pytest.mark.parametrize("caught", [Exception, BaseException])
def test_a_tool_cannot_swallow_a_suspension(belay, caught):
    paid, ended = [], threading.Event()

    def refund(ctx: ToolContext):
        try:
            with contextlib.suppress(caught):
                ctx.wait_for("parcel")
            with contextlib.suppress(caught):
                ctx.step("refund", lambda: paid.append(1))
            return "Refunded."
        finally:
            ended.set()

    session, outcome = start(belay, refund)
    assert ended.wait(60)
    assert (outcome.reason, [wait.name for wait in outcome.waiting]) == ("signal", ["parcel"])
    assert paid == []
    session.signal("parcel")
    assert session.resume().status == "completed"
    assert paid == [1]


def test_a_step_runs_on_the_tools_thread_and_its_result_comes_back_exact_and_typed(belay):
    threads, seen = [], []

    def work(ctx: ToolContext):
        here = threading.get_ident()
        number = ctx.step("number", lambda: threads.append(threading.get_ident() == here) or 2**63 - 1)
        parcel = ctx.step("parcel", lambda: Parcel(intact=True), returns=Parcel)
        keys = {
            ctx.step("one", lambda step: step.idempotency_key),
            ctx.step("two", lambda idempotency_key: idempotency_key),
        }
        seen.append((number, parcel, len(keys), ctx.context, ctx.session_id))
        ctx.wait_for("go")

    session, _ = start(belay, work)
    session.signal("go")
    session.resume()
    assert threads == [True]
    assert seen == [(2**63 - 1, Parcel(intact=True), 2, {"user": "u7"}, session.id)] * 2


def test_a_step_that_raises_stops_the_call_until_it_is_settled(belay):
    attempts = []

    def pay():
        attempts.append(1)
        raise TimeoutError("The bank did not answer.")

    def refund(ctx: ToolContext):
        try:
            return ctx.step("pay", pay)
        except Exception:
            return "Caught."

    session, outcome = start(belay, refund, ("t", {}), "Done.")
    assert outcome.reason == "approval"
    [call] = session.uncertain_calls()
    assert call.steps == ("pay",)
    session.settle(call.call_id, "done", {"id": 2**63 - 1}, step="pay")
    assert session.resume().status == "completed"
    assert "The bank did not answer." in results(session)[0]
    assert results(session)[1] == f'{{"id":{2**63 - 1}}}'
    assert attempts == [1]


def test_a_tool_error_from_a_step_can_be_caught(belay):
    class Declined(ToolError):
        pass

    def decline():
        raise Declined("The card was declined.")

    def pay(ctx: ToolContext):
        try:
            return ctx.step("card", decline)
        except Declined:
            return ctx.step("invoice", lambda: "Invoiced.")

    session, outcome = start(belay, pay)
    assert (results(session), outcome.uncertain) == (["Invoiced."], [])


@pytest.mark.parametrize(
    ("work", "options", "message"),
    [
        (lambda ctx: ctx.sleep(10), {"replay": "never"}, "replay"),
        (lambda ctx: [ctx.step("twin", lambda: 1) for _ in "12"], {}, "twin"),
        (lambda ctx: ctx.step("odd", lambda: object()), {}, "serialize"),
        (lambda ctx: ctx.sleep(-1), {}, "ms"),
        (lambda ctx: ctx.step("a", lambda: 1, retry=True), {}, "no option retry"),
    ],
    ids=["the wrong replay", "two steps of one name", "a value that is no JSON", "a bad duration", "an unknown option"],
)
def test_a_mistake_is_named(belay, work, options, message):
    def mistaken(ctx: ToolContext):
        work(ctx)

    session, _ = start(belay, mistaken, **options)
    assert message in results(session)[0]


def test_an_async_tool_takes_steps_side_by_side_and_a_sleep_waits_for_them(belay):
    done, until = [], datetime(2100, 1, 1, tzinfo=timezone.utc)

    async def slow():
        await asyncio.sleep(0.05)
        done.append("slow")

    async def work(ctx: ToolContext):
        steps = ctx.step_async("slow", slow), ctx.step_async("quick", lambda: done.append("quick"))
        await asyncio.gather(*steps, ctx.sleep_async(until))

    session, outcome = start(belay, work)
    assert (outcome.reason, outcome.wake_at) == ("timer", until)
    assert session.resume().reason == "timer"
    assert sorted(done) == ["quick", "slow"]
    assert session.uncertain_calls() == []


def test_a_signal_that_a_validator_refuses_ends_no_wait(belay):
    class Weight(BaseModel):
        grams: int

        @field_validator("grams")
        @classmethod
        def is_plausible(cls, grams):
            assert grams > 0, "A parcel weighs something."
            return grams

    def weigh(ctx: ToolContext):
        return ctx.wait_for("weight", schema=Weight, data="How heavy?").grams

    session, outcome = start(belay, weigh)
    [wait] = outcome.waiting
    assert wait.data == "How heavy?"
    session.signal("weight", {"grams": 0})
    assert "weighs something" in session.resume().waiting[0].rejected
    session.signal("weight", Weight(grams=5), call_id=wait.call_id)
    session.resume()
    assert results(session) == ["5"]
    with pytest.raises(AgentHarnessError) as late:
        session.signal("weight", {"grams": 6}, call_id=wait.call_id)
    assert late.value.code == "wait_not_open"


def test_an_approver_edits_the_arguments_before_the_deadline(belay):
    def pay(cents: int = 5000):
        return cents

    session, outcome = start(belay, pay, needs_approval=True, approval_timeout_ms=3_600_000)
    [call] = outcome.pending
    assert timedelta(minutes=50) < call.expires_at - datetime.now(timezone.utc) <= timedelta(hours=1)
    session.approve(call.call_id, args={"cents": 100}, by="ana")
    assert results(session)[0].endswith("100")
    assert "ana" in [record.get("by") for record in session.records()]


def test_an_outage_suspends_the_run(belay):
    def down(*_):
        raise ModelError("transient", "Overloaded.")

    outcome = belay.open(model=HostModel(down), retry={"max_attempts": 1}).prompt("Hi")
    assert (outcome.status, outcome.reason) == ("suspended", "outage")
    assert "Overloaded." in outcome.error.message
    assert outcome.wake_at is not None


def test_a_pool_starts_on_time_sleeps_and_takes_the_answer_to_a_question(belay):
    @tool(replay="safe")
    def nap(ctx: ToolContext):
        ctx.sleep(timedelta(milliseconds=20))
        return ctx.wait_for("never", timeout_ms=20) or "Nothing came."

    model = script(("nap", {}), ("ask_user", {"question": "Which order?"}), "Done.")
    with belay.start_pool(Agent(model=model, tools=[nap, "ask_user"])) as pool:
        lane, at = pool.lane("asked"), datetime.now() + timedelta(milliseconds=100)
        run = lane.submit("Go", at=at)
        eventually(lambda: run.wait().waiting[0].name != "never")
        assert datetime.now() >= at
        [item] = pool.pending(prefix="asked").items
        assert item.data["question"] == "Which order?"
        lane.signal(item.name, "1042", call_id=item.call_id)
        assert run.wait().text == "Done."


def test_a_customer_gets_answers_while_a_background_refund_waits(belay):
    refund = tool(lambda: "Refunded.", name="refund", background=True, needs_approval=True)
    model = script(("refund", {}), "It is on its way.", "We are open until five.", "It has been paid.")
    with belay.start_pool(Agent(model=model, tools=[refund])) as pool, pool.watch("patient") as watch:
        lane = pool.lane("patient")
        [call] = lane.submit("Refund").wait().background
        assert lane.submit("When do you close?").wait().text == "We are open until five."
        lane.approve(call.call_id)
        assert any(event.type == "run_end" and event["outcome"]["text"] == "It has been paid." for event in watch)


def test_a_timeout_can_be_told_from_a_signal_without_a_value(belay):
    def wait(ctx: ToolContext):
        return [ctx.wait_for("go", default="late"), ctx.wait_for("never", timeout_ms=1, default="late")]

    session, _ = start(belay, wait)
    session.signal("go")
    eventually(lambda: session.resume().status == "completed")
    assert results(session) == ['[null,"late"]']
