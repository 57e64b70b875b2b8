"""What is stored beside a model: the report on it, and what it was learned from."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from graphmem.reports import Analysis, Comparison, Estimate


@dataclass(frozen=True, kw_only=True)
class Header:
    """`report` has no findings: they are worded when it is read. The counts say what was analysed."""

    report: Analysis
    nodes: int
    written: int
    removals: int
    settings: dict[str, Any]
    revision: int = -1


def header_from(stored: dict[str, Any]) -> Header:
    """From its JSON, which has the model's facts too."""
    report = stored["report"] | {"created_at": datetime.fromisoformat(stored["report"]["created_at"])}
    for name in ("agreement", "separation"):
        report[name] = report[name] and Comparison(**{who: Estimate(**e) for who, e in report[name].items()})
    own = {field.name: stored[field.name] for field in fields(Header) if field.name in stored}
    own["report"] = Analysis(**report)
    return Header(**own)
