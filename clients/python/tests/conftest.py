import os
import subprocess
import time
from pathlib import Path

import pytest

from belay_harness import Belay, HostModel

ROOT = Path(__file__).resolve().parents[3]


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """This clone's server, with no key and a home of its own."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("ANTHROPIC_", "OPENAI_", "BELAY_")):
                patch.delenv(name)
        patch.setenv("BELAY_COMMAND", str(ROOT / "dist/cli.js"))
        patch.setenv("BELAY_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def belay(environment):
    with Belay(store="memory") as belay:
        yield belay


def script(*replies, **options):
    """A model that finds its place in the list from the conversation. A tuple is a tool's name and arguments."""

    def generate(request, progress):
        if request["step"] != "assistant":
            return "A summary."
        reply = replies[sum(message["role"] == "assistant" for message in request["messages"])]
        if isinstance(reply, tuple):
            return {"toolCalls": [{"name": reply[0], "args": reply[1]}]}
        progress.update(reply)
        return reply

    return HostModel(generate, **options)


def results(session):
    """The text of each tool result on the main lane."""
    messages = session.build_context()["messages"]
    return ["".join(b.get("text", "") for b in m["content"]) for m in messages if m["role"] == "toolResult"]


def eventually(check):
    deadline = time.monotonic() + 60
    while not check():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)


def is_running(pid):
    """An orphan that nobody has reaped has ended all the same."""
    if Path("/proc/self").exists():
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
        except OSError:
            return False
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")
