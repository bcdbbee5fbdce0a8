import copy
import dataclasses
import json
import pickle
import subprocess
from typing import get_args, get_origin, get_type_hints

import pytest
from conftest import ROOT, results, script

from belay_harness import Event, Outcome, PendingPage, SessionPage, UncertainCall, tool
from belay_harness._events import to_event
from belay_harness._values import camel_case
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


def test_messages_that_a_hook_makes_may_be_in_snake_case(belay):
    def prune(event):
        pruned = [
            {"role": "toolResult", "call_id": one.call_id, "tool_name": "ping", "content": "Pruned.", "is_error": True}
            if one.role == "toolResult"
            else one
            for one in event.messages
        ]
        return {"messages": pruned}

    seen = []
    hooks = {"transform_context": prune, "before_request": lambda event: seen.append(event.messages[-1])}
    belay.open(model=script(("ping", {}), "Done."), tools=[ping], hooks=hooks).prompt("Hi")
    assert seen[-1].content[0].text == "Pruned."
    assert seen[-1].is_error


@pytest.mark.parametrize("hook", ["before_run", "before_run_end"])
def test_a_hook_gives_a_file_as_a_prompt_does(belay, hook):
    blocks = [{"type": "file", "mime_type": "application/pdf", "data": b"%PDF-\xff"}]
    answers = [{"messages": [{"role": "user", "content": blocks}]} if hook == "before_run" else {"follow_up": blocks}]
    session = belay.open(model=script("One.", "Two."), hooks={hook: lambda _: answers.pop() if answers else None})
    session.prompt("Hi")
    [file] = session.build_context().messages[-2].content
    assert file == {"type": "file", "mimeType": "application/pdf", "data": "JVBERi3/"}


def test_the_dataclasses_have_every_field_that_the_server_sends():
    document = json.loads(subprocess.check_output(["node", ROOT / "dist/cli.js", "rpc", "--schema"]))
    results = {method["name"]: method.get("result", {}).get("schema") for method in document["methods"]}

    def missing(hint, schema):
        [schema] = schema.get("allOf", [schema])
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        if get_origin(hint) is list:
            return missing(get_args(hint)[0], schema["items"])
        if not dataclasses.is_dataclass(hint):
            return []
        fields = {camel_case(name): field for name, field in get_type_hints(hint).items()}
        return [
            name
            for key, field in schema["properties"].items()
            for name in (missing(fields[key], field) if key in fields else [f"{hint.__name__}.{key}"])
        ]

    readers = {
        "lane/prompt": Outcome,
        "pool/pending": PendingPage,
        "pool/sessions": SessionPage,
        "session/uncertainCalls": list[UncertainCall],
    }
    assert [name for method, hint in readers.items() for name in missing(hint, results[method])] == []
