import os
import re
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT
from provider import provider

from belay_harness import Belay, ServerError
from belay_harness._locate import find_command

PACKAGE = ROOT / "clients/python"
[EXAMPLE] = re.findall(r"```python\n(.*?)```", (PACKAGE / "README.md").read_text(), re.DOTALL)


def test_the_readme_example_runs_from_a_plain_install_and_refunds_once(tmp_path):
    assert len(EXAMPLE.splitlines()) < 20
    site, bin = tmp_path / "site", tmp_path / "bin"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--no-index", "--target", site, PACKAGE], check=True)
    bin.mkdir()
    (bin / "node").symlink_to(shutil.which("node"))

    with provider() as server:
        env = {"PYTHONPATH": str(site), "PATH": str(bin), "HOME": str(tmp_path), **server.env}
        runs = [
            subprocess.check_output([sys.executable, "-c", EXAMPLE], cwd=tmp_path, env=env, text=True) for _ in "12"
        ]
    assert runs == ["Refunding 1042\nDone.\n", "Done.\n"]


def test_the_server_is_found_by_argument_then_variable_then_path_then_clone(tmp_path):
    on_path = tmp_path / "a folder" / "belay"
    on_path.parent.mkdir()
    on_path.touch(0o755)
    env = {"BELAY_COMMAND": "npx 'my belay'", "PATH": str(on_path.parent)}
    assert find_command(["given", tmp_path], env) == ["given", str(tmp_path)]
    assert find_command(None, env) == ["npx", "my belay"]
    assert find_command(None, {**env, "BELAY_COMMAND": " "}) == [str(on_path)]
    on_path.rename(on_path.with_name("node"))
    assert find_command(None, {"PATH": env["PATH"]}) == ["node", str(ROOT / "dist/cli.js")]
    with pytest.raises(ServerError, match="needs `node`"):
        find_command(None, {"PATH": os.devnull})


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
