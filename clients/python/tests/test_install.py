import json
import os
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from conftest import ROOT

from belay_harness import Belay, ServerError
from belay_harness._locate import find_command

PACKAGE = ROOT / "clients/python"


class Anthropic(BaseHTTPRequestHandler):
    """Asks for a refund, and then says that it is done."""

    def do_POST(self):
        is_first = len(json.loads(self.rfile.read(int(self.headers["content-length"])))["messages"]) == 1
        call = {"type": "tool_use", "id": "toolu_1", "name": "issue_refund", "input": {}}
        arguments = {"type": "input_json_delta", "partial_json": '{"order": "1042"}'}
        block, delta = (
            (call, arguments) if is_first else ({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."})
        )
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for name, fields in [
            ("message_start", {"message": {"usage": {"input_tokens": 1, "output_tokens": 1}}}),
            ("content_block_start", {"index": 0, "content_block": block}),
            ("content_block_delta", {"index": 0, "delta": delta}),
            ("content_block_stop", {"index": 0}),
            ("message_delta", {"delta": {"stop_reason": "tool_use" if is_first else "end_turn"}, "usage": {}}),
            ("message_stop", {}),
        ]:
            self.wfile.write(f"event: {name}\ndata: {json.dumps({'type': name, **fields})}\n\n".encode())

    def log_message(self, *_):
        pass


def test_the_readme_example_runs_from_a_plain_install_and_refunds_once(tmp_path):
    [example] = re.findall(r"```python\n(.*?)```", (PACKAGE / "README.md").read_text(), re.DOTALL)
    assert len(example.splitlines()) < 20
    site, bin = tmp_path / "site", tmp_path / "bin"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--no-index", "--target", site, PACKAGE], check=True)
    bin.mkdir()
    (bin / "node").symlink_to(shutil.which("node"))

    with HTTPServer(("127.0.0.1", 0), Anthropic) as provider:
        threading.Thread(target=provider.serve_forever, args=(0.01,), daemon=True).start()
        env = {"PYTHONPATH": str(site), "PATH": str(bin), "HOME": str(tmp_path), "ANTHROPIC_API_KEY": "test-key"}
        env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{provider.server_port}"
        runs = [
            subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, env=env, text=True) for _ in "12"
        ]
        provider.shutdown()
    assert runs == ["Refunding 1042\nDone.\n", "Done.\n"]


def test_the_server_is_found_by_argument_then_variable_then_path_then_clone(tmp_path):
    on_path = tmp_path / "a folder" / "belay"
    on_path.parent.mkdir()
    on_path.touch(0o755)
    env = {"BELAY_COMMAND": "npx 'my belay'", "PATH": str(on_path.parent)}
    assert find_command(["given", tmp_path], env) == ["given", str(tmp_path)]
    assert find_command(None, env) == ["npx", "my belay"]
    assert find_command(None, {**env, "BELAY_COMMAND": " "}) == [str(on_path)]
    assert find_command(None, {"PATH": os.devnull}) == ["node", str(ROOT / "dist/cli.js")]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": "no-such-program"}, "Could not start the Belay server with no-such-program"),
        ({"command": [sys.executable, "-c", "print('Usage: belay'); input()"]}, "printed b'Usage: belay"),
        ({"args": ["--no-such-option"]}, "exited with status 2"),
    ],
)
def test_a_server_that_does_not_start_says_why(options, message):
    with pytest.raises(ServerError, match=message):
        Belay(**options)
