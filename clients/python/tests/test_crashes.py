import asyncio
import contextlib
import gc
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from conftest import eventually, is_running, results, script
from refund_host import LEDGER, open_session, recover, refund_tool

from belay_harness import Belay, ServerError, SessionError, tool

STORE = "sqlite:agent.db"


@pytest.fixture(autouse=True)
def in_temp_dir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def start_host(*args):
    command = [sys.executable, Path(__file__).with_name("refund_host.py"), *args]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def assert_recovered():
    with Belay(store=STORE) as belay:
        session = open_session(belay, refund_tool(recover=recover))
        [lane] = session.suspended
        outcome = lane.resume()
        assert (outcome.status, outcome.uncertain, results(session)) == ("completed", [], ["Found in the ledger."])
    assert LEDGER.read_text() == "1042\n"


def test_a_refund_runs_once_when_the_server_is_killed_and_the_model_retries():
    with Belay(store=STORE) as belay:

        def kill_server():
            os.kill(belay.pid, signal.SIGKILL)
            eventually(lambda: not is_running(belay.pid))

        session = open_session(belay, refund_tool(kill_server))
        events = session.events()
        with pytest.raises(ServerError, match="exited with status -9"):
            session.prompt("Refund 1042")
        with pytest.raises(ServerError):
            list(events)

    with Belay(store=STORE) as belay:
        [lane] = open_session(belay, refund_tool(), retries=1).suspended
        waiting = lane.resume()
        assert waiting.reason == "approval"
        assert [call.args for call in waiting.uncertain] == [{"order": "1042"}]
        assert lane.deny(waiting.pending[0].call_id).status == "completed"
    assert LEDGER.read_text() == "1042\n"


@pytest.mark.parametrize("args", [[], ["fork"]], ids=["alone", "with a forked child"])
def test_a_refund_runs_once_when_the_host_is_killed_and_no_server_is_left(args):
    with start_host(*args) as host:
        try:
            server = int(host.stdout.readline())
            eventually(lambda: LEDGER.exists() and LEDGER.read_text())
        finally:
            host.kill()
        eventually(lambda: not is_running(server))
    assert_recovered()


def test_a_tool_that_the_end_of_asyncio_cancels_is_interrupted_and_not_failed():
    with start_host("asyncio") as host:
        server = int(host.stdout.readline())
    eventually(lambda: not is_running(server))
    assert_recovered()


@pytest.mark.parametrize("how", ["interrupt", "shutdown"], ids=["Ctrl-C", "a web server's graceful shutdown"])
def test_a_host_that_is_told_to_stop_keeps_its_run_and_leaves_no_server(how):
    with start_host(how) as host:
        server = int(host.stdout.readline())
        eventually(LEDGER.exists)
        host.send_signal(signal.SIGINT)
    assert not is_running(server)
    with Belay(store=STORE) as belay:
        session = open_session(belay, refund_tool())
        assert session.prompt("Refund 1042", run_id="run").status == "completed"
        assert results(session) == ["Refunded."]
    assert LEDGER.read_text() == "1042\n"


@pytest.mark.parametrize("cause", ["exception", "timeout", "crash"])
def test_a_refund_that_is_in_doubt_is_not_repeated_and_can_be_settled(cause):
    release = threading.Event()

    def fail():
        if cause == "exception":
            raise TimeoutError("The bank did not answer.")
        if cause == "crash":
            os.kill(belay.pid, signal.SIGKILL)
            eventually(lambda: not is_running(belay.pid))
        else:
            release.wait(60)

    refund = refund_tool(fail, timeout_ms=200 if cause == "timeout" else None)
    with Belay(store=STORE) as belay, contextlib.suppress(ServerError):
        open_session(belay, refund, retries=1).prompt("Refund 1042", run_id="run")
        release.set()

    with Belay(store=STORE) as belay:
        session = open_session(belay, refund, retries=1)
        assert session.prompt("Refund 1042", run_id="run").reason == "approval"
        [call] = session.uncertain_calls()
        assert (call.lane, call.tool_name, call.args) == ("main", "refund", {"order": "1042"})
        session.settle(call.call_id, "done", {"id": 2**63 - 1}, by="ana")
        assert session.uncertain_calls() == []
        assert session.resume().status == "completed"
        assert str(2**63 - 1) in results(session)[-1]
    assert LEDGER.read_text() == "1042\n"


def test_a_program_that_forgets_to_close_leaves_no_server():
    with start_host("forget") as host:
        server = int(host.stdout.readline())
    assert host.returncode == 0
    assert not is_running(server)


def test_a_server_lasts_while_a_session_is_in_use_and_no_longer():
    belay = Belay(store=STORE)
    pid, session = belay.pid, open_session(belay, refund_tool())
    del belay
    gc.collect()
    assert session.prompt("Refund 1042").text == "Done."
    del session
    eventually(lambda: gc.collect() >= 0 and not is_running(pid))


def test_a_second_writer_is_refused_and_a_reader_is_not(belay):
    store = f"sqlite:{Path('agent.db').resolve()}"
    with Belay(store=store) as first:
        open_session(first, refund_tool()).prompt("Refund 1042")
        with pytest.raises(SessionError) as refusal:
            belay.open("customer", store=store)
        assert refusal.value.code == "session_locked"
        with belay.open("customer", store=store, read_only=True) as reader:
            assert results(reader) == ["Refunded."]
    with pytest.raises(ServerError, match="closed"):
        first.list_sessions()


def test_a_tool_that_outlasts_its_server_leaves_no_task_pending():
    release = threading.Event()
    with Belay(store="memory") as belay:
        stuck = tool(lambda: os.kill(belay.pid, signal.SIGKILL) or release.wait(), name="stuck")
        with pytest.raises(ServerError):
            belay.open(model=script(("stuck", {})), tools=[stuck]).prompt("Go")
    release.set()
    assert asyncio.all_tasks(belay._loop._loop) == set()


def test_a_program_that_exits_waits_for_a_tool_that_is_running():
    host = f"""
import sys, threading, time
sys.path.insert(0, {str(Path(__file__).parent)!r})
from conftest import Belay, script
from belay_harness import tool
started, closed = threading.Event(), threading.Event()
slow = tool(lambda: (started.set(), closed.wait(), time.sleep(0.2), print("Finished")), name="slow")
with Belay(store="memory") as belay:
    session = belay.open(model=script(("slow", {{}})), tools=[slow])
    session.stream("Go")
    started.wait()
    session.close(grace_ms=0)
closed.set()
"""
    assert subprocess.check_output([sys.executable, "-c", host], text=True, timeout=60) == "Finished\n"


def test_a_host_that_is_killed_straight_after_a_request_leaves_no_server():
    host = f"""
import os, sys, threading, time
sys.path.insert(0, {str(Path(__file__).parent)!r})
from conftest import Belay, script
belay = Belay(store="memory").__enter__()
session = belay.open(model=script(("bash", {{"command": "sleep 120"}})), tools=["bash"])
next(event for event in session.stream("Go") if event.type == "tool_start")
print(belay.pid, flush=True)
threading.Timer(0.2, os.kill, (os.getpid(), 9)).start()
session.wait_for_idle()
"""
    pid = int(subprocess.run([sys.executable, "-c", host], stdout=subprocess.PIPE).stdout)
    eventually(lambda: not is_running(pid))


def test_after_the_server_dies_the_session_goes_on_with_its_later_tools_and_hooks_on_a_new_one():
    seen = []

    def die_before_the_effect(order: str):
        os.kill(belay.pid, signal.SIGKILL)
        # The effect is still on its way when the next server asks what became of the call.
        time.sleep(1)
        LEDGER.write_text(f"{LEDGER.read_text()}{order}\n")

    LEDGER.touch()
    with Belay(store=STORE) as belay:
        session = belay.open(model=script(("refund", {"order": "1042"}), "Done."))
        session.add_tool(tool(die_before_the_effect, name="refund", recover=recover))
        session.set_hook("after_tool", lambda event: seen.append(event.tool_name))
        with pytest.raises(ServerError):
            session.prompt("Refund 1042", run_id="run")
        run = session.stream("Refund 1042", run_id="run")
        assert "".join(event.text for event in run) == "Done."
        assert results(session) == ["Found in the ledger."]
    assert LEDGER.read_text() == "1042\n"
    assert seen == ["refund"]


def test_a_session_in_memory_does_not_come_back_empty():
    with Belay(store="memory") as belay:
        session, pid = belay.open(model=script("Hello.")), belay.pid
        events = session.events()
        os.kill(pid, signal.SIGKILL)
        with pytest.raises(ServerError):
            list(events)
        with pytest.raises(SessionError) as gone:
            session.prompt("Hi")
        assert gone.value.code == "session_not_found"
        assert belay.open(model=script("Hello.")).prompt("Hi").text == "Hello."
