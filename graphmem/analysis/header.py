"""What is stored beside a model: the report on it, and what it was learned from."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, NamedTuple

from graphmem.records.reports import Analysis, Comparison, Estimate, JudgeTrial
from graphmem.store.documents import Head
from graphmem.store.settings import settings_of

# A smaller log keeps the plain model.
LEAST_STEPS = 100
OUTDATED_AFTER = 0.25


class ChatFigures(NamedTuple):
    """What the trial of chats found: the number of distinct `tasks`, or `None` if `group_by` named them."""

    tasks: int | None


@dataclass(frozen=True, kw_only=True)
class Header:
    """An analysis's figures, and the counts and settings of the log that it was made of.

    `report` has no findings, since they are worded when it is read.
    """

    report: Analysis
    nodes: int
    written: int
    removals: int
    settings: dict[str, Any]
    revision: int = -1
    chats: ChatFigures | None = None
    # Why its model was chosen, in words. The first release had no chooser.
    reason: str | None = None
    is_unreadable: bool = False
    # Whether the baseline found a turn's nearest state by its words, and not by its vector.
    is_nearest_by_words: bool = False


def header_from(stored: dict[str, Any]) -> Header:
    """Read a header from its stored JSON, and ignore the model's facts that are in there too."""
    report = stored["report"] | {"created_at": datetime.fromisoformat(stored["report"]["created_at"])}
    for name in ("agreement", "separation"):
        report[name] = report[name] and Comparison(**{who: Estimate(**e) for who, e in report[name].items()})
    if judge := report.get("judge"):
        report["judge"] = JudgeTrial(
            **judge | {"separation": judge["separation"] and Estimate(**judge["separation"])}
        )
    own = {field.name: stored[field.name] for field in fields(Header) if field.name in stored}
    own["report"] = Analysis(**report)
    own["chats"] = own.get("chats") and ChatFigures(own["chats"][0])
    return Header(**own)


def changed_steps(head: Head, nodes: int, written_then: int, nodes_then: int) -> int:
    """How many steps a policy that now has so many `nodes` has gained or lost since an analysis."""
    # A policy that drops its old steps as new ones come keeps its size, and still becomes another log.
    return max(head.written - written_then, nodes_then - nodes)


def value_settings(head: Head) -> dict[str, Any]:
    """The policy's settings that a model depends on, as JSON values."""
    settings = settings_of(head)
    return {
        "discount": settings.discount,
        "min_similarity": settings.min_similarity,
        "half_life": settings.half_life.total_seconds() if settings.half_life else None,
        "finished_only": settings.finished_only,
    } | ({} if settings.success is None else {"success": settings.success})
