"""What `policy.analyze()` finds out about a log."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True, kw_only=True)
class Estimate:
    """A figure, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """One figure for graphmem, for always taking the commonest action, and for copying the nearest state."""

    graphmem: Estimate
    commonest_action: Estimate
    nearest_state: Estimate


@dataclass(frozen=True, slots=True, kw_only=True)
class Analysis:
    """How far the advice can be trusted on a policy's own log.

    `findings` is the report in plain words, a paragraph each, the most important first. It quotes nothing
    from the log. The analysis is `outdated` once the policy has grown, or shrunk, by a quarter.

    `repeated_states` and `repeated_actions` are the shares of steps whose state, or action, is also another
    step's. `verdicts` names those of rule 7's that hold ("trusted", "habitual", "fresh", "blind",
    "focused", "pooled"), and `generalizes` says whether rule 7 shapes the advice.

    The rest is measured on `held_out_episodes` episodes, each judged without its own steps or those of its
    `group_by` group, and is `None` where it cannot be measured. `agreement` is the share of the better
    episodes' steps at which the advice is the action taken. `separation` is the chance that values rate a
    better episode above a worse one, so 0.5 is a coin's; `signal` says whether it is clearly more.
    """

    findings: list[str]
    created_at: datetime
    outdated: bool

    steps: int
    states: int
    actions: int
    episodes: int
    repeated_states: float
    repeated_actions: float

    verdicts: list[str]
    generalizes: bool

    group_by: str | None
    held_out_episodes: int
    agreement: Comparison | None
    separation: Comparison | None
    signal: bool | None

    def __str__(self) -> str:
        return "\n\n".join(self.findings)
