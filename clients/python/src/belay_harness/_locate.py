"""Finds the command that runs Belay."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from urllib.parse import urlparse

from ._errors import ServerError

Command = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]

_SERVER = Path(__file__).with_name("server")


def find_command(command: Command | None, env: Mapping[str, str]) -> list[str]:
    """The first of: the argument, `BELAY_COMMAND`, the wheel's server, `belay` on the PATH, and this one's clone."""
    command = command or env.get("BELAY_COMMAND", "").strip() or _carried()
    command = command or shutil.which("belay", path=env.get("PATH")) or _built()
    if isinstance(command, str) and not os.path.isfile(command):
        words = [word.strip('"') for word in shlex.split(command, posix=os.name != "nt")]
    else:
        words = [os.fspath(word) for word in ([command] if isinstance(command, str | os.PathLike) else command)]
    if not words[0].endswith(".js"):
        return words
    if not shutil.which("node", path=env.get("PATH")):
        advice = "Install Node 20.19 or later, or the wheel of this package, which carries its own."
        raise ServerError("not_found", f"The Belay server needs `node`, which is not on the PATH. {advice}")
    return ["node", *words]


def run_command() -> None:
    """The `belay` command of a wheel."""
    command = [*_carried(), *sys.argv[1:]]
    if sys.platform == "win32":
        sys.exit(subprocess.call(command))
    # Python ignores this signal, and the command and its children would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(command[0], command)


def _carried() -> list[str]:
    node = _SERVER / ("node.exe" if sys.platform == "win32" else "node")
    return [str(node), str(_SERVER / "dist/cli.js")] if node.is_file() else []


def _built() -> Path:
    for clone in _clones():
        if (clone / "dist/cli.js").is_file():
            return clone / "dist/cli.js"
        if (clone / "package.json").is_file():
            raise ServerError("not_found", f"The Belay server is not built. Run `npm install` in {clone}.")
    advice = "Install the wheel, which carries it, put `belay` on the PATH, set BELAY_COMMAND, or pass command=."
    raise ServerError("not_found", f"The Belay server was not found. {advice}")


def _clones() -> Iterator[Path]:
    from importlib import metadata
    from urllib.request import url2pathname

    sources = [Path(__file__).resolve().parents[2]]
    for distribution in metadata.distributions(name="belay-harness"):
        url = urlparse(json.loads(distribution.read_text("direct_url.json") or "{}").get("url", ""))
        if url.scheme == "file":
            sources.append(Path(url2pathname(url.path)))
    # Anywhere else, a dist/cli.js two levels up would be some other program.
    return (source.parents[1] for source in sources if source.parts[-2:] == ("clients", "python"))
