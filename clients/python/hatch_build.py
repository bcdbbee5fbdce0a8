"""Adds the server to the wheel, when `npm run build:wheel` has laid it out. An install from a clone has none."""

import os
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import platform_tags

SERVER = os.environ.get("BELAY_WHEEL_SERVER")


class ServerFiles(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if SERVER:
            # The SQLite driver may have been compiled here, so the wheel claims no older system than this one.
            platform = next(tag for tag in platform_tags() if not tag.startswith("linux_"))
            build_data.update(tag=f"py3-none-{platform}", pure_python=False)
            build_data["force_include"][SERVER] = "belay_harness/server"


class BelayCommand(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["scripts"] = {"belay": "belay_harness._locate:run_command"} if SERVER else {}
