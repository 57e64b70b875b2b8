"""What was left out of a batch of spans, and why."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from graphmem.chats.traces.otlp import Span


class Loss(StrEnum):
    """A reason why a span was left out."""

    UNREADABLE = "unreadable"
    TOO_LARGE = "too_large"
    CONFLICT = "conflict"
    NO_MESSAGES = "no_messages"
    NO_MODEL_CALL = "no_model_call"
    ATTRIBUTE_LIMIT = "attribute_limit"


@dataclass
class Losses:
    """How many spans were left out for each cause.

    `rejections` has the first error message of each cause for which a span was refused.
    """

    counts: Counter[Loss] = field(default_factory=Counter)
    rejections: dict[Loss, str] = field(default_factory=dict)

    @property
    def rejected(self) -> int:
        return sum(self.counts[cause] for cause in self.rejections)

    def reject(self, cause: Loss, message: str, spans: int = 1) -> None:
        self.counts[cause] += spans
        self.rejections.setdefault(cause, message)


class SpanBatch(NamedTuple):
    """Spans that are decoded lazily. The code that reads or stores them adds what it drops to `losses`."""

    spans: Iterable[Span]
    losses: Losses
