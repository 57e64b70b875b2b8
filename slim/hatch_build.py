"""Takes the package from the folder above. A symbolic link would not survive a checkout on Windows."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TakePackage(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        is_from_sdist = Path(self.root, "graphmem").exists()
        if version != "editable" and not is_from_sdist:
            build_data["force_include"]["../graphmem"] = "graphmem"
