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
    """A short text that is shown for similar tasks, with what is known of its usefulness.

    Attributes:
        id: The lesson's id, which is unique across the store.
        intent: The task that the lesson is for.
        experience: The text of the lesson.
        q: The lesson's utility, as in MemRL. A higher utility means that it has helped more.
        uses: How many times the lesson has had feedback.
        initial_q: The utility that the lesson started with.
        policy: The name of the policy that holds the lesson.
        similarity: The cosine between its intent and the one that you asked about. `None` unless it was
            retrieved.
        score: The number that orders one retrieval, highest first. `None` unless it was retrieved.
        context: The `user` and the `project` that the lesson belongs to, if any.
        sources: The ids of the episodes that `learn` wrote it from.
        status: What the lesson's trial has shown.
        lift: The mean rating of the chats that were shown the lesson, minus that of the chats from which it
            was withheld. Its interval stays valid however often you look. `None` until there are chats of
            both kinds.
        learned_from: The policy that holds the `sources`. `None` if the lesson was written by hand.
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
    """A text to show or an action to ban, which the owner has set. A rule is never withheld.

    Attributes:
        id: The rule's id, for `drop_rule`.
        kind: Whether the rule teaches a text or bans an action.
        text: The text to show. `None` for a ban.
        action: The banned action. `None` for a rule that teaches.
        when: The rule applies where the request or the state is similar to this text. `None` means
            everywhere.
        context: The rule applies only to callers whose `context` has all of these items.
        created_at: When the rule was added.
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
