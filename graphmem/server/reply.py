"""What an endpoint answers."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class Reply:
    """An HTTP response, with facts for the log and the metrics.

    Those are its errors' `codes`, the root `fields` that ran, and the counts of `dropped` spans.
    """

    status: int
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)
    codes: list[str] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)
    dropped: dict[str, int] = field(default_factory=dict)
