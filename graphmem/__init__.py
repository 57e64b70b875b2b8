"""Experience memory for AI agents. What this module exports is the public API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphmem.extras import needing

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
    from graphmem.config import ArangoConfig, MemoryConfig
    from graphmem.embedders.protocol import Embedder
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
    from graphmem.lessons.writer import EndpointWriter
    from graphmem.records.chat_steps import state_from_messages, steps_from_messages
    from graphmem.records.lessons import Lesson, Rule
    from graphmem.records.maps import MapEdge, MapNode, PolicyMap
    from graphmem.records.policy_report import Report
    from graphmem.records.previews import LikeRun, NextAction, Preview
    from graphmem.records.question import Question
    from graphmem.records.report_parts import (
        Arm,
        Correction,
        Group,
        Habit,
        Lift,
        Period,
        RecurringError,
        Repeats,
    )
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
    from graphmem.records.transcripts import (
        EpisodeSummary,
        FoundEpisodes,
        Parting,
        Transcript,
        TranscriptLine,
    )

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
    "Correction",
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
    "LikeRun",
    "Listing",
    "MapEdge",
    "MapNode",
    "MemoryConfig",
    "Move",
    "NextAction",
    "NotFoundError",
    "Parting",
    "Period",
    "Plan",
    "Policy",
    "PolicyInfo",
    "PolicyMap",
    "PolicySettings",
    "PolicySnapshot",
    "Preview",
    "PublishReport",
    "Question",
    "RatedEpisode",
    "RecurringError",
    "RemoteMemory",
    "Repeats",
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

# Each is imported on first use, so that a hook starts at once, and a program needs no more installed.
_NAMES = {
    "api.backups": "backup_store restore_store salvage_store",
    "api.episode": "Episode",
    "api.files": "CheckedFile check_file export_file import_file",
    "api.memory": "AgentMemory",
    "api.messages": "read_messages",
    "api.policy": "Policy",
    "api.questions": "PolicySnapshot",
    "api.upkeep.doctor": "diagnose",
    "api.value_backup": "ValueBackup",
    "client.memory": "AsyncRemoteMemory RemoteMemory aconnect connect",
    "config": "ArangoConfig MemoryConfig",
    "embedders.protocol": "Embedder",
    "errors": "ConflictError EmbedderError EmbedderMismatchError GraphmemError "
    "InvalidInputError NotFoundError StoreError StoreUnavailableError",
    "lessons.writer": "EndpointWriter",
    "records.chat_steps": "state_from_messages steps_from_messages",
    "records.lessons": "Lesson Rule",
    "records.maps": "MapEdge MapNode PolicyMap",
    "records.policy_report": "Report",
    "records.previews": "LikeRun NextAction Preview",
    "records.question": "Question",
    "records.report_parts": "Arm Correction Group Habit Lift Period RecurringError Repeats",
    "records.reports": "Analysis BackupReport CacheInfo Comparison Estimate ExportReport Finding "
    "Forgotten ImportReport JudgeTrial PolicyInfo PublishReport Statistics TraceReport",
    "records.steps": "Advice Judgement Listing Move Plan "
    "PolicySettings RatedEpisode RewardMemory Situation State Step",
    "records.transcripts": "EpisodeSummary FoundEpisodes Parting Transcript TranscriptLine",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'graphmem' has no attribute {name!r}")
        with needing("local", f"graphmem.{name}"):
            return getattr(import_module(f"graphmem.{_HOMES[name]}"), name)
