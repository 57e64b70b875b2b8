"""Where an agent loses, and whether the memory helps. Its texts are masked as the policy's examples are."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from graphmem.records.figures import paragraphs
from graphmem.records.reports import Estimate

PeriodUnit = Literal["hour", "day", "week", "month", "year"]
LiftVerdict = Literal["helps", "hurts", "too_early"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Tally:
    """Some `episodes`, and the mean of those that are `rated`, with its 95% interval. `None` if none is."""

    episodes: int
    rated: int
    mean_reward: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Period(Tally):
    """The episodes that began from `start`, and before `end`."""

    start: datetime
    end: datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Group(Tally):
    """The episodes whose `context` item has that `value`, or lacks it (`None`). `label` is fit to pass on."""

    value: Any
    label: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Arm(Tally):
    """The episodes on one side of a holdout, which `key` finds."""

    key: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Habit:
    """Something that the agent does which goes with worse ratings among runs of like tasks.

    `action` is its tool, or a shell's command. Each of the `episodes` that had it was rated `cost` lower.
    `instead` is what successful runs did there. For a planner, it is an action that is taken where a better
    one is known, and the cost is the value forgone.

    `examples` are ids of episodes to read, `excerpts` show the first few, and `key` finds them all.
    """

    description: str
    action: str
    episodes: int
    cost: float
    instead: str | None
    examples: list[str]
    excerpts: list[str]
    key: str


@dataclass(frozen=True, slots=True, kw_only=True)
class RecurringError:
    """Errors of one tool that differ only in names and numbers. `message` is one of them.

    They came `count` times in `episodes`, of which `recovered` got past: they succeeded, or the call later
    worked. `fix` is what those did next. The last three are as in a `Habit`.
    """

    description: str
    action: str
    message: str
    count: int
    episodes: int
    recovered: int
    fix: str | None
    examples: list[str]
    excerpts: list[str]
    key: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Lift(Estimate):
    """The advised episodes' mean rating minus the held-out ones'. Its interval holds however often you look.

    While it is "too_early", `needed` is roughly how many more episodes it takes, if that can be told.
    `warning` says if one arm is rated less often.
    """

    verdict: LiftVerdict
    advised: Arm
    held_out: Arm
    needed: int | None
    summary: str
    warning: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Report(Tally):
    """On the episodes that were asked for. A step with no episode counts as one.

    `summary` and `habits_summary` say in words what was found, and what could not be tested. `periods` are
    one `period` long, and those with no episode are left out. `groups` go by the `context` item `by`, the
    largest first; `context_items` are some that would do for it. `lift` is `None` with no holdout.
    `success` is the least rating of a successful run: the policy's setting, or else derived from all its
    ratings. It is `None` if it is not set and nothing is rated.
    """

    policy: str
    summary: str
    success: float | None
    period: PeriodUnit
    periods: list[Period]
    by: str | None
    groups: list[Group]
    context_items: list[str]
    habits: list[Habit]
    habits_summary: str
    errors: list[RecurringError]
    lift: Lift | None

    def __str__(self) -> str:
        return "\n\n".join(paragraphs(self))

    def to_html(self) -> str:
        """One page that needs no script and no network."""
        from graphmem.records.report_page import page  # It would slow every import.

        return page(self)
