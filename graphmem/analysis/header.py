"""What is stored beside a model: the report on it, and what it was learned from."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, NamedTuple

from graphmem.records.reports import Analysis, Comparison, Estimate, JudgeTrial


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
