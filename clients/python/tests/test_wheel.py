"""The wheel, in a fresh environment that has neither Node nor the clone."""

import subprocess
import sys

import pytest
from provider import provider
from test_install import EXAMPLE, PACKAGE

pytestmark = pytest.mark.wheel


@pytest.fixture(scope="module")
def bin(tmp_path_factory):
    home = tmp_path_factory.mktemp("venv")
    [wheel] = (PACKAGE / "dist").glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", home], check=True)
    subprocess.run([home / "bin/pip", "install", "--quiet", "--disable-pip-version-check", wheel], check=True)
    (home / "bin/sh").symlink_to("/bin/sh")
    return home / "bin"


@pytest.fixture
def place(bin, tmp_path):
    return {"cwd": tmp_path, "env": {"PATH": str(bin), "HOME": str(tmp_path)}, "text": True}


def test_the_readme_example_is_killed_and_resumed_and_refunds_once(place):
    command = ["python", "-u", "-c", EXAMPLE]
    with provider() as server:
        place["env"] |= server.env
        server.may_finish.clear()
        with subprocess.Popen(command, stdout=subprocess.PIPE, **place) as first:
            assert server.has_result.wait(60)
            first.kill()
            assert first.stdout.read() == "Refunding 1042\n"
        server.may_finish.set()
        assert subprocess.check_output(command, **place) == "Done.\n"
    shown = subprocess.check_output(
        ["belay", "show", "--store", "sqlite:agent.db", "--session", "customer-42"], **place
    )
    assert "issue_refund" in shown


def test_an_extension_loads_every_part_of_the_package_and_the_shell_works(place, tmp_path):
    entries = ["", "/postgres", "/worker", "/mcp", "/otel", "/http", "/testing"]
    imports = "".join(f'import "belay-harness{entry}";\n' for entry in entries)
    (tmp_path / "all.ts").write_text(
        f'{imports}import {{ z }} from "zod";\nexport default (): void => void z.string();'
    )
    host = """
from belay_harness import Belay, HostModel

def generate(request, _):
    last = request.messages[-1]
    call = {"name": "bash", "args": {"command": "echo hi"}}
    return {"toolCalls": [call]} if last.role == "user" else last.content[0].text

with Belay(store="jsonl:store", extensions=["all.ts"]) as belay:
    print(belay.open(model=HostModel(generate), tools=["bash"]).prompt("Go").text.strip())
"""
    assert subprocess.check_output(["python", "-c", host], **place) == "hi\n"


def test_every_package_that_is_loaded_on_demand_is_there_with_nodes_licence(bin, place):
    [server] = bin.parent.glob("lib/*/site-packages/belay_harness/server")
    load = """
const { dependencies, peerDependencies } = require("./package.json");
Promise.all(Object.keys({ ...dependencies, ...peerDependencies }).map((name) => import(name)));
"""
    subprocess.run([server / "node", "-e", load], **{**place, "cwd": server}, check=True)
    assert "Node.js" in (server / "LICENSE-node").read_text()
