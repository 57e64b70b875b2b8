"""Lessons, which must prove themselves, and the owner's rules, which need not."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, get_args

from graphmem import checks
from graphmem.records.reports import Estimate

LessonStatus = Literal["trial", "proven", "retired"]
RuleKind = Literal["teach", "ban"]

# The policy of lessons for calls that name none.
DEFAULT_LESSONS = "experience"


@dataclass(frozen=True, slots=True, kw_only=True)
class Lesson:
    """A MemRL triplet: an intent, an experience, and its learned utility `q` after `uses` feedbacks.

    `context` says whose it is. `sources` are the ids of the episodes that `learn` wrote it from, in
    the policy `learned_from`.

    `lift` is how much higher the chats that were shown the lesson were rated than those from which it was
    withheld, or `None` until there are both. Its interval holds however often you look, and decides the
    `status`. `similarity` and `score` are set on retrieved lessons.
    """

    id: str
    intent: str
    experience: str
    q: float
    uses: int
    initial_q: float
    policy: str
    similarity: float | None = None
    score: float | None = None
    context: dict[str, Any] = field(default_factory=dict, hash=False)
    sources: list[str] = field(default_factory=list, hash=False)
    status: LessonStatus = "trial"
    lift: Estimate | None = None
    learned_from: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Rule:
    """The owner's word: a `text` that is taught, or an `action` that is banned.

    It holds where the request or the state is like `when`, or everywhere if that is `None`, for askers whose
    own context has all the items of `context`.
    """

    id: str
    kind: RuleKind
    text: str | None
    action: str | None
    when: str | None
    context: dict[str, Any] = field(hash=False)
    created_at: datetime


def checked_status(value: Any) -> LessonStatus | None:
    if value is not None and value not in get_args(LessonStatus):
        raise checks.invalid("status", "'trial', 'proven' or 'retired'", value)
    status: LessonStatus | None = value
    return status
