import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

import httpx
import pytest
from conftest import ROOT, eventually
from provider import provider

CUSTOMER, SUPERVISOR = {"x-customer": "ana"}, {"authorization": "Bearer secret"}


@pytest.mark.parametrize("death", [signal.SIGTERM, signal.SIGKILL])
def test_the_service_is_stopped_during_an_approval_a_sleep_and_a_reply_and_pays_once(belay, tmp_path, death):
    ledger = tmp_path / "ledger.txt"

    @contextlib.contextmanager
    def service(cooling_off):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            command = [sys.executable, "-B", "-m", "uvicorn", "app:app", "--app-dir", ROOT / "examples/fastapi"]
            command += ["--fd", str(listener.fileno()), "--timeout-graceful-shutdown", "1", "--log-level", "critical"]
            env = {**os.environ, **model.env, "SUPERVISOR_TOKEN": "secret", "COOLING_OFF_SECONDS": str(cooling_off)}
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            with (
                subprocess.Popen(command, cwd=tmp_path, env=env, pass_fds=[listener.fileno()]) as process,
                httpx.Client(base_url=url, headers=CUSTOMER, timeout=60, trust_env=False) as client,
            ):
                try:
                    yield client
                finally:
                    process.send_signal(death)

    def has_begun_to_sleep():
        with belay.open("ana", store=f"sqlite:{tmp_path / 'support.db'}", read_only=True) as session:
            return any(record.type == "wait_opened" for record in session.records())

    with provider() as model:
        model.may_finish.clear()
        with service(3) as client:
            assert client.put("/runs/1", json={"prompt": "Refund order 1042"}).status_code == 202
            assert client.get("/runs/1").json()["reason"] == "approval"

        with service(3) as client:
            [item] = client.get("/approvals", headers=SUPERVISOR).json()["items"]
            answer = f"/approvals/ana/{item['call_id']}"
            assert client.post(answer, json={"approved": True}).status_code == 403
            assert client.post(answer, json={"approved": True}, headers=SUPERVISOR).status_code == 202
            eventually(has_begun_to_sleep)

        # The sleep's deadline was fixed when it began, so a longer one now changes nothing.
        with service(3600):
            assert model.has_result.wait(60)

        with service(3600) as client, client.stream("GET", "/replies") as stream:
            model.may_finish.set()
            messages = (json.loads(line.removeprefix("data: ")) for line in stream.iter_lines() if line)
            assert next(message["text"] for message in messages if "text" in message) == "Done."
            assert client.get("/runs/1").json()["status"] == "completed"
    assert ledger.read_text() == "held 1042\npaid 1042 to ana\n"
