"""What is stored beside a model: the report on it, and what it was learned from."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, NamedTuple

from graphmem.records.reports import Analysis, Comparison, Estimate, JudgeTrial


class ChatFigures(NamedTuple):
    """The number of like tasks, unless they were named; and each way's agreement, if it was measured."""

    tasks: int | None
    with_messages: float | None
    text_alone: float | None
    plain: float | None


@dataclass(frozen=True, kw_only=True)
class Header:
    """`report` has no findings: they are worded when it is read. The counts say what was analysed."""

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


def header_from(stored: dict[str, Any]) -> Header:
    """From its JSON, which has the model's facts too."""
    report = stored["report"] | {"created_at": datetime.fromisoformat(stored["report"]["created_at"])}
    for name in ("agreement", "separation"):
        report[name] = report[name] and Comparison(**{who: Estimate(**e) for who, e in report[name].items()})
    if judge := report.get("judge"):
        report["judge"] = JudgeTrial(
            **judge | {"separation": judge["separation"] and Estimate(**judge["separation"])}
        )
    own = {field.name: stored[field.name] for field in fields(Header) if field.name in stored}
    own["report"] = Analysis(**report)
    own["chats"] = own.get("chats") and ChatFigures(*own["chats"])
    return Header(**own)
