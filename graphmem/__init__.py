"""Experience memory for AI agents. What this module exports is the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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
from graphmem.extras import needing
from graphmem.records.chat_steps import state_from_messages, steps_from_messages
from graphmem.records.lessons import Lesson, Rule
from graphmem.records.maps import MapEdge, MapNode, PolicyMap
from graphmem.records.policy_report import Report
from graphmem.records.question import Question
from graphmem.records.report_parts import Arm, Group, Habit, Lift, Period, RecurringError
from graphmem.records.reports import (
    Analysis,
    BackupReport,
    CacheInfo,
    Comparison,
    Estimate,
    ExportReport,
    Finding,
    Forgotten,
    ImportReport,
    JudgeTrial,
    PolicyInfo,
    PublishReport,
    Statistics,
    TraceReport,
)
from graphmem.records.steps import (
    Advice,
    Judgement,
    Listing,
    Move,
    Plan,
    PolicySettings,
    RatedEpisode,
    RewardMemory,
    Situation,
    State,
    Step,
)
from graphmem.records.transcripts import EpisodeSummary, FoundEpisodes, Parting, Transcript, TranscriptLine

if TYPE_CHECKING:
    from graphmem.api.backups import backup_store, restore_store, salvage_store
    from graphmem.api.episode import Episode
    from graphmem.api.files import CheckedFile, check_file, export_file, import_file
    from graphmem.api.memory import AgentMemory
    from graphmem.api.messages import read_messages
    from graphmem.api.policy import Policy
    from graphmem.api.questions import PolicySnapshot
    from graphmem.api.upkeep.doctor import diagnose
    from graphmem.api.value_backup import ValueBackup
    from graphmem.client.memory import AsyncRemoteMemory, RemoteMemory, aconnect, connect
    from graphmem.embedders.protocol import Embedder
    from graphmem.lessons.writer import EndpointWriter

__all__ = [
    "Advice",
    "AgentMemory",
    "Analysis",
    "ArangoConfig",
    "Arm",
    "AsyncRemoteMemory",
    "BackupReport",
    "CacheInfo",
    "CheckedFile",
    "Comparison",
    "ConflictError",
    "Embedder",
    "EmbedderError",
    "EmbedderMismatchError",
    "EndpointWriter",
    "Episode",
    "EpisodeSummary",
    "Estimate",
    "ExportReport",
    "Finding",
    "Forgotten",
    "FoundEpisodes",
    "GraphmemError",
    "Group",
    "Habit",
    "ImportReport",
    "InvalidInputError",
    "JudgeTrial",
    "Judgement",
    "Lesson",
    "Lift",
    "Listing",
    "MapEdge",
    "MapNode",
    "MemoryConfig",
    "Move",
    "NotFoundError",
    "Parting",
    "Period",
    "Plan",
    "Policy",
    "PolicyInfo",
    "PolicyMap",
    "PolicySettings",
    "PolicySnapshot",
    "PublishReport",
    "Question",
    "RatedEpisode",
    "RecurringError",
    "RemoteMemory",
    "Report",
    "RewardMemory",
    "Rule",
    "Situation",
    "State",
    "Statistics",
    "Step",
    "StoreError",
    "StoreUnavailableError",
    "TraceReport",
    "Transcript",
    "TranscriptLine",
    "ValueBackup",
    "aconnect",
    "backup_store",
    "check_file",
    "connect",
    "diagnose",
    "export_file",
    "import_file",
    "read_messages",
    "restore_store",
    "salvage_store",
    "state_from_messages",
    "steps_from_messages",
]

# These are imported on first use, so that a program loads only what it needs, and needs no more installed.
_HOMES = {
    "AgentMemory": "api.memory",
    "AsyncRemoteMemory": "client.memory",
    "CheckedFile": "api.files",
    "Embedder": "embedders.protocol",
    "EndpointWriter": "lessons.writer",
    "Episode": "api.episode",
    "Policy": "api.policy",
    "PolicySnapshot": "api.questions",
    "RemoteMemory": "client.memory",
    "ValueBackup": "api.value_backup",
    "aconnect": "client.memory",
    "backup_store": "api.backups",
    "check_file": "api.files",
    "connect": "client.memory",
    "diagnose": "api.upkeep.doctor",
    "export_file": "api.files",
    "import_file": "api.files",
    "read_messages": "api.messages",
    "restore_store": "api.backups",
    "salvage_store": "api.backups",
}


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'graphmem' has no attribute {name!r}")
        with needing("local", f"graphmem.{name}"):
            return getattr(import_module(f"graphmem.{_HOMES[name]}"), name)
