"""Experience memory for AI agents. What this module exports is the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphmem.chats.messages import state_from_messages, steps_from_messages
from graphmem.config import ArangoConfig, MemoryConfig
from graphmem.errors import (
    ConflictError,
    EmbedderError,
    EmbedderMismatchError,
    GraphmemError,
    InvalidInputError,
    NotFoundError,
    StoreError,
    StoreUnavailableError,
)
from graphmem.question import Question
from graphmem.records import Advice, Lesson, Move, Plan, PolicySettings, RewardMemory, State, Step
from graphmem.reports import Analysis

if TYPE_CHECKING:
    from graphmem.api.asking import PolicySnapshot
    from graphmem.api.episode import Episode
    from graphmem.api.memory import AgentMemory
    from graphmem.api.policy import Policy
    from graphmem.api.value_backup import ValueBackup
    from graphmem.embedders.protocol import Embedder
    from graphmem.files.exporting import ExportReport, export_file
    from graphmem.files.importing import ImportReport, import_file

__all__ = [
    "Advice",
    "AgentMemory",
    "Analysis",
    "ArangoConfig",
    "ConflictError",
    "Embedder",
    "EmbedderError",
    "EmbedderMismatchError",
    "Episode",
    "ExportReport",
    "GraphmemError",
    "ImportReport",
    "InvalidInputError",
    "Lesson",
    "MemoryConfig",
    "Move",
    "NotFoundError",
    "Plan",
    "Policy",
    "PolicySettings",
    "PolicySnapshot",
    "Question",
    "RewardMemory",
    "State",
    "Step",
    "StoreError",
    "StoreUnavailableError",
    "ValueBackup",
    "export_file",
    "import_file",
    "state_from_messages",
    "steps_from_messages",
]

# These need numpy, and are imported on first use so that `graphmem --help` starts at once.
_HOMES = {
    "AgentMemory": "api.memory",
    "Embedder": "embedders.protocol",
    "Episode": "api.episode",
    "ExportReport": "files.exporting",
    "ImportReport": "files.importing",
    "Policy": "api.policy",
    "PolicySnapshot": "api.asking",
    "ValueBackup": "api.value_backup",
    "export_file": "files.exporting",
    "import_file": "files.importing",
}


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'graphmem' has no attribute {name!r}")
        return getattr(import_module(f"graphmem.{_HOMES[name]}"), name)
