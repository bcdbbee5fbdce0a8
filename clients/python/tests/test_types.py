import copy
import json
import pickle

import pytest
from conftest import results, script

from belay_harness import Event, tool
from belay_harness._events import to_event
from belay_harness.types import MessageEntry, TextBlock, ToolStartEvent

ping = tool(lambda: "pong", name="ping", read_only=True)


def test_events_and_entries_have_attributes_and_are_still_dicts(belay):
    session = belay.open(model=script(("ping", {}), "Hello."), tools=[ping])
    events = list(session.stream("Hi"))
    [start] = (event for event in events if isinstance(event, ToolStartEvent))
    assert start.tool_name == start["toolName"] == start.data["toolName"] == "ping"
    assert events[-1].outcome.usage.cache_read == 0
    assert events[-1].outcome.error is None
    with pytest.raises(AttributeError, match="no field tool_nmae"):
        print(start.tool_nmae)

    entry = session.get_branch()[-1]
    plain = json.loads(json.dumps(entry))
    assert isinstance(entry, MessageEntry)
    assert isinstance(entry.message.content[0], TextBlock)
    assert entry == plain == copy.deepcopy(entry) == pickle.loads(pickle.dumps(entry))
    assert session.snapshot().messages[-2].tool_name == "ping"


def test_a_hook_reads_and_answers_in_snake_case(belay):
    def hide(event):
        for message in event.messages:
            if message.role == "user":
                message.content[0].text = "Hidden."
        return {"messages": event.messages}

    seen = []
    hooks = {
        "transform_context": hide,
        "before_request": lambda event: seen.append(event.messages[0].content[0].text),
        "after_tool": lambda event: {"content": event.tool_name, "is_error": True},
    }
    session = belay.open(model=script(("ping", {}), "Done."), tools=[ping], hooks=hooks)
    session.prompt("A secret.")
    assert seen == ["Hidden."] * 2
    assert results(session) == ["ping"]
    assert session.build_context().messages[2].is_error


def test_an_event_of_a_newer_server_is_still_an_event():
    event = to_event({"type": "unheard_of", "lane": "main"})
    assert (type(event), event.type, event.lane) == (Event, "unheard_of", "main")
