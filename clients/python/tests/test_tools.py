import datetime
import enum
import sys
import threading
from dataclasses import dataclass
from typing import Annotated

import pytest
from conftest import results, script
from pydantic import BaseModel, Field, field_validator

from belay_harness import HostModel, RpcError, Subagent, ToolContext, ToolError, ToolResult, Uncertain, tool


class Speed(enum.Enum):
    FAST = "fast"


class Address(BaseModel):
    city: str


def run(belay, function, args=None, **options):
    one = tool(function, **{"name": "t", **options})
    session = belay.open(model=script(("t", args or {}), "Done."), tools=[one])
    return session.prompt("Go"), session


def test_the_schema_comes_from_the_type_hints():
    @tool
    def ship(ctx: ToolContext, schema: Annotated[str, Field(description="Which")], count: int = Field(1, ge=1)):
        """Ship it."""

    assert ship.declaration == {
        "name": "ship",
        "description": "Ship it.",
        "repeatKey": True,
        "validate": True,
        "parameters": {
            "type": "object",
            "additionalProperties": False,
            "required": ["schema"],
            "properties": {
                "schema": {"type": "string", "description": "Which"},
                "count": {"type": "integer", "default": 1, "minimum": 1},
            },
        },
    }


def test_arguments_arrive_as_their_types(belay):
    seen = []

    def ship(to: Address, on: datetime.date, speed: Speed, note: str | None = None):
        seen.append((to, on, speed, note))

    run(belay, ship, {"to": {"city": "Oslo"}, "on": "2030-01-02", "speed": "fast"})
    assert seen == [(Address(city="Oslo"), datetime.date(2030, 1, 2), Speed.FAST, None)]


def test_arguments_that_do_not_fit_never_reach_the_tool(belay):
    def ship(count: int):
        raise SystemExit

    assert "do not fit" in results(run(belay, ship, {"count": "many"})[1])[0]


@dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ("é\u2028😀", "é\u2028😀"),
        (None, ""),
        (0, "0"),
        (Point(1), '{"x":1}'),
        ([Address(city="Oslo")], '[{"city":"Oslo"}]'),
    ],
)
def test_a_tool_may_return_any_value(belay, value, text):
    assert results(run(belay, lambda: value)[1]) == [text]


def raises(error):
    raise error


def circular():
    value = []
    value.append(value)
    return ToolResult(value)


@pytest.mark.parametrize(
    ("function", "text", "is_uncertain"),
    [
        (lambda: raises(KeyError("order")), "KeyError: 'order'", True),
        (lambda: next(iter([])), "StopIteration", True),
        (lambda: raises(ToolError("No such order.")), "No such order.", False),
        (lambda: raises(Uncertain("Timed out.")), "Timed out.", True),
        (lambda: ToolResult("Lost.", is_error=True, uncertain=True), "Lost.", True),
        (lambda: sys.exit(1), "SystemExit", True),
        (lambda: ToolResult(5), "not valid", True),
        (circular, "Circular", True),
    ],
)
def test_a_failure_reaches_the_model_and_is_uncertain_if_it_may_have_come_late(belay, function, text, is_uncertain):
    outcome, session = run(belay, function)
    assert text in results(session)[0]
    assert (outcome.status, bool(outcome.uncertain)) == ("completed", is_uncertain)


def test_a_tool_can_end_the_run(belay):
    outcome, _ = run(belay, lambda: ToolResult("Over.", terminate=True))
    assert (outcome.status, outcome.text) == ("completed", "")


def test_approval_and_once_get_the_arguments_that_they_name(belay):
    paid = []

    @tool(needs_approval=lambda amount: amount > 100, once=lambda order: order)
    def pay(order: str, amount: int):
        paid.append((order, amount))

    calls = [("pay", {"order": order, "amount": amount}) for order, amount in [("a", 5), ("a", 6), ("b", 500)]]
    session = belay.open(model=script(*calls, "Done."), tools=[pay])
    waiting = session.prompt("Pay")
    assert paid == [("a", 5)]
    assert session.approve(waiting.pending[0].call_id).text == "Done."
    assert paid == [("a", 5), ("b", 500)]


def test_mistakes_in_a_declaration_are_named(belay):
    with pytest.raises(TypeError, match=r"names args\. It may name: order"):
        tool(lambda order: order, once=lambda args: args)
    with pytest.raises(TypeError, match="by name"):
        tool(lambda *orders: orders)
    with pytest.raises(TypeError, match="Put @tool above"):
        belay.open(model=script(), tools=[len])
    with pytest.raises(ValueError, match="Give each an id"):
        belay.open(model=script("Parent."), tools=[Subagent("s", "", model=script("Child."))])
    with pytest.raises(ValueError, match="Two tools"):
        belay.open(model=script(), tools=[tool(lambda: 1), Subagent("s", "", tools=[tool(lambda: 2)])])


def test_a_tool_reports_progress_and_hears_of_an_abort(belay):
    stopped = threading.Event()

    @tool
    def slow(ctx: ToolContext):
        ctx.update({"done": 0.5})
        if ctx.cancelled.wait(60):
            stopped.set()

    session = belay.open(model=script(("slow", {})), tools=[slow])
    events = session.stream("Go")
    assert next(event for event in events if event.type == "tool_update")["progress"] == {"done": 0.5}
    assert session.abort().status == events.outcome().status == "aborted"
    assert stopped.wait(60)


def test_parallel_calls_run_side_by_side_and_may_call_the_session(belay):
    barrier = threading.Barrier(40, timeout=60)

    @tool
    def meet() -> int:
        barrier.wait()
        return len(session.lanes())

    replies = iter([{"toolCalls": [{"name": "meet"}] * 40}, "Done."])
    session = belay.open(model=HostModel(lambda *_: next(replies)), tools=[meet])
    session.prompt("Go")
    assert results(session) == ["1"] * 40


def test_a_subagent_runs_with_its_own_tools_and_model(belay):
    lookup = tool(lambda: "42", name="lookup")
    child = Subagent("ask", "Asks", tools=[lookup], model=script(("lookup", {}), "It is 42.", id="child"))
    session = belay.open(model=script(("ask", {"task": "What?"}), "Done."), tools=[child])
    started = [event["toolName"] for event in session.stream("Go") if event.type == "tool_start"]
    assert (started, results(session)) == (["ask", "lookup"], ["It is 42."])


def test_a_tool_that_delegates_waits_with_its_child_for_approval(belay):
    pay = tool(lambda: "Paid.", name="pay", needs_approval=True)

    def ask(ctx: ToolContext):
        return ctx.delegate("Pay", tools=[pay], model=script(("pay", {}), "I paid.", id="child")).upper()

    waiting, session = run(belay, ask, replay="safe")
    assert waiting.pending[0].tool_name == "pay"
    assert session.approve(waiting.pending[0].call_id).text == "Done."
    assert results(session) == ["I PAID."]


class Due(BaseModel, strict=True):
    day: datetime.date

    @field_validator("day")
    @classmethod
    def is_recent(cls, day):
        assert day.year > 2000
        return day


def test_a_strict_model_is_read_from_json_and_a_refused_answer_is_asked_for_again(belay):
    def remind(due: Due):
        return due.day.year

    assert results(run(belay, remind, {"due": {"day": "2030-01-02"}})[1]) == ["2030"]
    session = belay.open(model=script('{"day": "1999-01-02"}', '{"day": "2030-01-02"}'))
    assert session.prompt("When?", output_schema=Due).output == Due(day=datetime.date(2030, 1, 2))


def test_an_answer_keeps_its_type_through_an_approval(belay):
    ask = tool(lambda: "Soon.", name="ask", needs_approval=True)
    session = belay.open(model=script(("ask", {}), '{"day": "1999-01-02"}', '{"day": "2030-01-02"}'), tools=[ask])
    [call] = session.prompt("When?", output_schema=Due).pending
    assert session.approve(call.call_id).output == Due(day=datetime.date(2030, 1, 2))


def test_arguments_that_a_validator_refuses_leave_no_doubt(belay):
    def remind(due: Due):
        raise SystemExit

    outcome, session = run(belay, remind, {"due": {"day": "1999-01-02"}})
    assert results(session)[0].startswith("Not run")
    assert outcome.uncertain == []


@pytest.mark.parametrize(
    ("repeat", "options"),
    [({"note": None}, {}), ({"note": "Again"}, {"repeat_key": lambda order: order})],
    ids=["a default spelt out", "the same repeat key"],
)
def test_a_repeat_in_other_words_waits(belay, repeat, options):
    def pay(order: str, note: str | None = None):
        raise TimeoutError

    model = script(("pay", {"order": "a"}), ("pay", {"order": "b"}), ("pay", {"order": "a", **repeat}))
    [call] = belay.open(model=model, tools=[tool(pay, **options)]).prompt("Pay").pending
    assert call.args == {"order": "a", **repeat}


def test_a_large_integer_is_exact_or_refused(belay):
    big = 1234567890123456789

    def successor(id: int):
        return {"id": id + 1}

    _, session = run(belay, successor, {"id": str(big)}, once=lambda id: id)
    assert results(session) == [f'{{"id":{big + 1}}}']
    with pytest.raises(RpcError, match="as a string"):
        session.set_fact("id", big)


def test_a_method_is_a_tool_of_its_object_and_its_context_may_be_optional(belay):
    @dataclass
    class Shop:
        city: str

        @tool
        def ship(self, item: str, ctx: ToolContext | None = None):
            return f"{item} from {self.city} on {ctx and ctx.lane}"

    shop = Shop("Oslo")
    assert list(shop.ship.declaration["parameters"]["properties"]) == ["item"]
    assert shop.ship("Tea") == "Tea from Oslo on None"
    tools = [shop.ship, Subagent("clerk", "Ships", tools=[shop.ship])]
    session = belay.open(model=script(("ship", {"item": "Tea"}), "Done."), tools=tools)
    session.prompt("Go")
    assert results(session) == ["Tea from Oslo on main"]
    with pytest.raises(TypeError, match="from an object"):
        belay.open(model=script(), tools=[Shop.ship])


@pytest.mark.parametrize(
    ("hint", "given", "expected"),
    [
        (Annotated[str, Field(pattern=r"^\d{3}\-\d{4}$")], "555-1234", "555-1234"),
        (Annotated[str, Field(pattern=r"(?i)^abc$")], "ABC", "ABC"),
        (Annotated[str, Field(pattern=r"^\w+$")], "José", "José"),
        (datetime.datetime, "2030-01-02T03:04:05", datetime.datetime(2030, 1, 2, 3, 4, 5)),
        (bool, "yes", True),
        (int, str(2**63 - 1), 2**63 - 1),
        (datetime.time, "14:30", datetime.time(14, 30)),
        (Annotated[int, Field(le=2**63 - 1, strict=True)], str(2**63 - 1), 2**63 - 1),
        (Annotated[int, Field(ge=10**30)], str(10**30 + 1), 10**30 + 1),
    ],
)
def test_what_pydantic_accepts_is_accepted(belay, hint, given, expected):
    seen = []

    def take(value: hint):
        seen.append(value)

    run(belay, take, {"value": given})
    assert seen == [expected]


def test_a_validators_message_reaches_the_model_before_anyone_is_asked_to_approve(belay):
    def remind(due: Due, times: int = 2, note: str | None = None):
        pass

    model = script(("t", {"due": {"day": "1999-01-02"}}), ("t", {"due": {"day": "2030-01-02"}}))
    session = belay.open(model=model, tools=[tool(remind, name="t", needs_approval=True)])
    [call] = session.prompt("Go").pending
    assert "due.day: Assertion failed" in results(session)[0]
    assert call.args == {"due": {"day": "2030-01-02"}, "times": 2}


@pytest.mark.parametrize(
    "arguments",
    [
        "Args:\n    order: Its number.\n    ctx: Unused.",
        "Parameters\n----------\norder : str\n    Its number.",
        ":param order: Its number.",
    ],
    ids=["Google", "NumPy", "Sphinx"],
)
def test_a_docstring_describes_the_arguments(arguments):
    def refund(order: str, ctx: ToolContext):
        pass

    refund.__doc__ = f"Refund an order.\n\nIn full.\n\n{arguments}"
    declared = tool(refund).declaration
    assert declared["description"] == "Refund an order.\n\nIn full."
    assert declared["parameters"]["properties"] == {"order": {"type": "string", "description": "Its number."}}


def test_an_exception_is_logged_with_its_traceback_and_a_tool_error_is_not(belay, caplog):
    run(belay, lambda: raises(ToolError("No such order.")))
    assert caplog.text == ""
    run(belay, lambda: raises(KeyError("order")), name="t")
    assert "tool/execute t failed." in caplog.text
    assert "in raises" in caplog.text


def test_a_whole_number_reaches_a_float_parameter_as_a_float(belay):
    @tool
    def show(dollars: float, count: int) -> str:
        return f"{dollars!r} {count!r}"

    calls = [("show", {"dollars": dollars, "count": 3}) for dollars in (2, 2.5)]
    session = belay.open(model=script(*calls, "Done."), tools=[show])
    session.prompt("Go")
    assert results(session) == ["2.0 3", "2.5 3"]


def test_a_function_that_yields_is_refused_since_calling_it_runs_nothing():
    async def later():
        yield "Paid."

    def plain():
        yield "Paid."

    for function in (later, plain):
        with pytest.raises(TypeError, match="cannot yield"):
            tool(function)
