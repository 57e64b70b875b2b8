"""The records in which graphmem tells of a policy, a store or a piece of work."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from graphmem.records.steps import PolicyKind, PolicySettings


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
class JudgeTrial:
    """The judge on `runs` rated chats, each judged without the runs of its own task.

    `tasks` counts those whose runs differ in their ratings, and `separation` is the chance that it values a
    task's better run above a worse one. It is `reliable` if it did better than under every shuffle of them.
    """

    reliable: bool
    runs: int
    tasks: int
    separation: Estimate | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Analysis:
    """How far the advice can be trusted on a policy's own log.

    `findings` is the report in plain words, a paragraph each, the most important first. It quotes nothing
    from the log. The analysis is `outdated` once the policy has grown, or shrunk, by a quarter.

    `repeated_states` and `repeated_actions` are the shares of steps whose state, or action, is also another
    step's. `generalizes` says whether a learned model shapes the advice. `verdicts` names it: "situations"
    (perhaps with "usual_first"), "merits" or "precedents". The findings say why it was chosen.

    The rest is measured on `held_out_episodes` episodes, each judged without its own steps or those of its
    `group_by` group, and is `None` where it cannot be measured. `agreement` is the share of the better
    episodes' steps at which the advice is the action taken. `separation` is the chance that values rate a
    better episode above a worse one, so 0.5 is a coin's; `signal` says whether it is clearly more. `judge` is
    `None` unless there are enough rated chats for one.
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
    judge: JudgeTrial | None = None

    def __str__(self) -> str:
        return "\n\n".join(self.findings)


AnalysisStatus = Literal["current", "outdated", "missing"]


@dataclass(frozen=True, slots=True, kw_only=True)
class PolicyInfo:
    """A stored policy at a glance.

    `kind` is `None` if it has only been configured. `written` counts its nodes, deleted ones too. `revision`
    differs after each write.
    """

    name: str
    kind: PolicyKind | None
    settings: PolicySettings
    written: int
    analyzed: bool
    revision: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Statistics:
    """A policy's sizes and immediate rewards.

    `total` counts its nodes. `analysis` is `None` for a policy that holds no steps, and so needs none.
    `actions` is as in `get_action_stats`.
    """

    policy: str
    kind: PolicyKind | None
    total: int
    avg_reward: float
    max_reward: float
    min_reward: float
    unique_actions: int
    episodes: int
    states: int
    analysis: AnalysisStatus | None
    settings: PolicySettings
    actions: dict[str, dict[str, float]]


@dataclass(frozen=True, slots=True, kw_only=True)
class CacheInfo:
    """How many policies a memory holds in this process, and their estimated size."""

    policies: int
    bytes: int


@dataclass(frozen=True, slots=True)
class Finding:
    """One result of a health check. Where it is not "ok", `cure` or else `detail` says what to do."""

    check: str
    status: Literal["ok", "warning", "failure"]
    detail: str
    cure: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class PublishReport:
    """How many states, moves and situations the graphs now have. Vertices where paths stop do not count.

    `map_start` and `map_depth` are the viewer's settings for `policy_map`, or `None` if it has no map there.
    """

    states: int
    moves: int
    situations: int = 0
    map_start: str | None = field(default=None, compare=False)
    map_depth: int | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportReport:
    """What a file held, and what became of it.

    `columns` gives each column's use. `steps` (or lessons), `episodes`, `states` and `total_reward` are the
    files', and so are the chats' `turns` and `tool_calls`; of the steps, `added` were new and
    `already_present` were not. `ratings` counts the episodes given one, and `unrated` what has none.
    `changed` counts the stored episodes, or single steps, that grew or were rated anew. `forgotten` counts
    the episodes that were left out because they had been forgotten.

    `renamed` gives, for each episode that got a suffix, the id that it came with. `unmatched` has the ids
    of `rewards` that name nothing, `passed_over` each file that was not read and why, and `bad_rows` a
    message for each row that was skipped. `example` shows one run as it was understood, a line a step.
    """

    format: str
    encoding: str
    policies: list[str]
    columns: dict[str, str]
    steps: int
    episodes: int
    states: int
    total_reward: float
    added: int
    already_present: int
    unrated: int
    bad_rows: list[str]
    notes: list[str]
    turns: int = 0
    tool_calls: int = 0
    ratings: int = 0
    changed: int = 0
    renamed: dict[str, str] = field(default_factory=dict)
    unmatched: list[str] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)
    example: list[str] = field(default_factory=list)
    forgotten: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class TraceReport:
    """Of a request's spans, `turns` were model calls, new or not, and `rejected` could not be read or stored.

    `notes` says why, and what else was left out.
    """

    turns: int
    rejected: int
    notes: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class ExportReport:
    """What was written. In GraphML, `nodes` and `edges` are the state graph's.

    It is `consistent` if nobody wrote to those policies meanwhile. Otherwise it holds the nodes that they had
    at the start, each whole, but some as they were a little later. After a salvage, `lost` says in words what
    could not be read.
    """

    format: str
    policies: list[str]
    nodes: int
    edges: int
    consistent: bool
    lost: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class BackupReport:
    """What a verified copy of a store holds. `replaced` is where a restore keeps the former store."""

    policies: list[str]
    nodes: int
    bytes: int
    replaced: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Forgotten:
    """What was erased, or in a dry run would be. `nodes` also counts lessons, and steps of no episode.

    `lessons` counts those in other policies that went too, or were written again without those episodes.
    `rules` counts the forgotten user's own.
    """

    episodes: int
    nodes: int
    lessons: int = 0
    rules: int = 0
