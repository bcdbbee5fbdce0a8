import os
import posixpath
import signal

import pytest
from conftest import eventually, results, script

from belay_harness import Belay, HostModel, ModelError, SessionError, ToolResult, tool


class ListStorage:
    def __init__(self):
        self.logs, self.locked = {}, set()

    def open(self, session_id, read_only):
        if session_id in self.locked:
            raise SessionError("session_locked", "It is in use.")
        self.locked.add(session_id)
        return ListHandle(self.logs.setdefault(session_id, []), lambda: self.locked.remove(session_id))

    def list(self):
        return [{"id": id, "updatedAt": 0} for id in self.logs]

    def delete(self, session_id):
        del self.logs[session_id]


class ListHandle:
    def __init__(self, log, close):
        self.log, self.close = log, close

    def append(self, items, expected_seq, sync):
        assert expected_seq == len(self.log)
        self.log += items

    async def read(self, *, limit, stream, after, before, reverse):
        items = [item for item in self.log[after : before and before - 1] if stream in (None, item["stream"])]
        return (items[::-1] if reverse else items)[:limit]

    def latest(self, key_prefix):
        return list(
            {item["key"]: item for item in self.log if "key" in item and item["key"].startswith(key_prefix)}.values()
        )


class DictFiles(dict):
    def real_path(self, path):
        return posixpath.normpath(posixpath.join("/project", path))

    def stat(self, path):
        if self.real_path(path) == "/project":
            return {"type": "directory", "size": 0}
        return {"type": "file", "size": len(self.read_file(path, 0, None))}

    def read_file(self, path, offset, length):
        if self.real_path(path) not in self:
            raise FileNotFoundError(path)
        return self[self.real_path(path)][offset:][:length]

    def write_file(self, path, data):
        self[self.real_path(path)] = data

    def read_dir(self, path):
        return [{"name": posixpath.basename(name), "type": "file"} for name in self]


def shell(command, progress):
    progress.update(f"ran {command}")
    return 0


def test_a_run_completes_with_storage_files_shell_and_model_all_in_python():
    storage, files = ListStorage(), DictFiles()
    calls = [("write", {"path": "a.txt", "content": "héllo"}), ("read", {"path": "a.txt"}), ("ls", {})]
    model = script(*calls, ("bash", {"command": "make"}), "Done.")
    ports = {"model": model, "file_system": files, "shell": shell, "cwd": "/project"}
    with Belay(storage=storage) as belay:
        assert belay.open("s", tools=["write", "read", "ls", "bash"], **ports).prompt("Go").text == "Done."
    assert (files, storage.locked) == ({"/project/a.txt": "héllo".encode()}, set())

    with Belay(storage=storage) as belay:
        with belay.open("s", **ports) as session:
            _, read, listed, ran = results(session)
        assert ("héllo" in read, "a.txt" in listed, "ran make" in ran) == (True, True, True)
        storage.locked.add("s")
        with pytest.raises(SessionError, match="It is in use") as refusal:
            belay.open("s", **ports)
        assert refusal.value.code == "session_locked"
        belay.delete_session("s")
        assert belay.list_sessions() == []


def test_a_transient_failure_of_the_model_is_retried(belay):
    attempts = []

    def generate(request, progress):
        attempts.append(request)
        if len(attempts) == 1:
            raise ModelError("transient", "Busy.", retry_after_ms=1)
        return {"text": "Hello.", "usage": {"input": 3, "output": 2, "cost": 0.5}}

    outcome = belay.open(model=HostModel(generate), retry={"base_delay_ms": 1}).prompt("Hi")
    assert (outcome.text, outcome.usage.input, len(attempts)) == ("Hello.", 3, 2)


def test_a_deferred_request_is_redeemed_later(belay):
    jobs = {"job": {"status": "pending"}}
    session = belay.open(model=HostModel(None, submit=lambda *_: "job", poll=lambda handle, _: jobs[handle]))
    assert session.prompt("Hi", deferred=True).reason == session.resume().reason == "deferred"
    jobs["job"] = {"status": "done", "reply": "Later."}
    assert session.resume().text == "Later."


def test_a_server_that_dies_releases_the_hosts_storage():
    storage = ListStorage()
    with Belay(storage=storage) as belay:
        belay.open("s", model=script())
        os.kill(belay.pid, signal.SIGKILL)
        eventually(lambda: not storage.locked)


def test_a_model_gets_the_whole_history_on_every_lane_whatever_it_did_to_the_last(belay):
    def generate(request, _):
        texts = [message["content"].pop()["text"] for message in request["messages"]]
        return "+".join(texts)

    session = belay.open(model=HostModel(generate))
    side = session.create_lane("side")
    assert [session.prompt("a").text, session.prompt("b").text, side.prompt("c").text] == ["a", "a+a+b", "c"]
    assert session.prompt("d").text == "a+a+b+a+a+b+d"


def test_copies_of_the_history_that_were_made_after_a_tool_go_to_no_other_lane(belay):
    def generate(request, _):
        texts = [message.content.pop().get("text") for message in request.messages]
        return {"tool_calls": [{"name": "stop"}]} if texts == ["a"] else repr(texts)

    stop = tool(lambda: ToolResult("stopped", terminate=True), name="stop")
    session = belay.open(model=HostModel(generate), tools=[stop])
    session.prompt("a")
    assert session.create_lane("side").prompt("b").text == "['b']"
    assert session.prompt("c").text == "['a', None, 'stopped', 'c']"


def test_a_deferred_reply_may_be_in_snake_case(belay):
    done = {"status": "done", "reply": {"text": "Late.", "stop_reason": "stop", "usage": {"cache_read": 3}}}
    session = belay.open(model=HostModel(None, submit=lambda *_: "job", poll=lambda *_: done))
    session.prompt("Hi", deferred=True)
    assert session.resume().usage.cache_read == 3
