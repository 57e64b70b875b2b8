"""The records in which graphmem tells of a policy, a store or a piece of work."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from graphmem.records.steps import PolicyKind, PolicySettings


@dataclass(frozen=True, slots=True, kw_only=True)
class Estimate:
    """A figure with its 95% interval.

    Attributes:
        value: The figure.
        low: The lower end of the interval.
        high: The upper end of the interval.
    """

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """One figure for graphmem, beside the same figure for two baselines.

    Attributes:
        graphmem: The figure for graphmem's advice.
        commonest_action: The figure for always taking the commonest action.
        nearest_state: The figure for copying what was done in the most similar state.
    """

    graphmem: Estimate
    commonest_action: Estimate
    nearest_state: Estimate


@dataclass(frozen=True, slots=True, kw_only=True)
class JudgeTrial:
    """A test of the judge, in which each rated chat is judged without the runs of its own task.

    Attributes:
        reliable: Whether the judge did better with the real ratings than with every shuffle of them.
        runs: The number of chats that were judged.
        tasks: The number of tasks whose runs have different ratings.
        separation: The chance that the judge ranks a task's better run above a worse one. `None` if no task
            has both.
    """

    reliable: bool
    runs: int
    tasks: int
    separation: Estimate | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Analysis:
    """How far the advice can be trusted, as tested on a policy's own episodes.

    Attributes:
        findings: The result in words, one paragraph each, the most important first. It quotes no stored text.
        created_at: When the analysis was made.
        outdated: Whether the policy has since grown or shrunk by a quarter, or a setting that values depend
            on has changed.
        steps: The number of steps that were analysed.
        states: The number of distinct states.
        actions: The number of distinct actions.
        episodes: The number of episodes.
        repeated_states: The share of steps whose state also occurs in another step.
        repeated_actions: The share of steps whose action also occurs in another step.
        verdicts: The learned model that was chosen: "situations" (perhaps with "usual_first"), "merits" or
            "precedents". It is empty for the exact-state model.
        generalizes: Whether a learned model shapes the advice.
        group_by: The `context` item by which episodes were held out together, if any.
        held_out_episodes: The number of episodes that were tested, each without its own steps or its group's.
        agreement: The share of the better episodes' steps at which the advice is the action that was taken.
            `None` if it cannot be measured.
        separation: The chance that values rank a better episode above a worse one, where a coin gets 0.5.
            `None` if it cannot be measured.
        signal: Whether `separation` is clearly above 0.5. `None` if it cannot be measured.
        judge: The test of the judge. `None` if too few chats are rated.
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

    Attributes:
        name: The name of the policy.
        kind: Whether the policy holds steps or lessons. `None` if it has only been configured.
        settings: The policy's stored settings.
        written: The number of steps or lessons ever written to it, including deleted ones.
        analyzed: Whether the policy has a stored analysis.
        revision: A text that changes with each write to the policy.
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

    Attributes:
        policy: The name of the policy.
        kind: Whether the policy holds steps or lessons. `None` if it holds neither yet.
        total: The number of steps or lessons.
        avg_reward: The mean reward.
        max_reward: The highest reward.
        min_reward: The lowest reward.
        unique_actions: The number of distinct actions.
        episodes: The number of episodes.
        states: The number of distinct states.
        analysis: Whether the policy's analysis is current. `None` for a policy that holds no steps.
        settings: The policy's stored settings.
        actions: The immediate rewards of each action, as `get_action_stats` gives them.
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
    """The policies that a process has cached in RAM.

    Attributes:
        policies: The number of cached policies.
        bytes: Their estimated size.
    """

    policies: int
    bytes: int


@dataclass(frozen=True, slots=True)
class Finding:
    """The result of one health check.

    Attributes:
        check: The name of the check.
        status: How the check went.
        detail: What the check found.
        cure: What to do about a warning or a failure. It is empty if `detail` says that.
    """

    check: str
    status: Literal["ok", "warning", "failure"]
    detail: str
    cure: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class PublishReport:
    """What the graphs for ArangoDB's web UI now hold of a policy.

    Attributes:
        states: The number of states. The vertices that only mark the end of a path do not count.
        moves: The number of moves.
        situations: The number of learned situations.
        map_start: The viewer's start node for the graph "policy_map". `None` if the policy has no map
            there.
        map_depth: The depth at which the viewer shows the most of the map, within its limit.
    """

    states: int
    moves: int
    situations: int = 0
    map_start: str | None = field(default=None, compare=False)
    map_depth: int | None = field(default=None, compare=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class ImportReport:
    """What the imported files held, and what became of it.

    Attributes:
        format: The format that was recognised.
        encoding: The text encoding that was used.
        policies: The policies that the files' content belongs to.
        columns: What each column was read as.
        steps: The number of steps, or of lessons, in the files.
        episodes: The number of episodes in the files.
        states: The number of distinct states in the files.
        total_reward: The sum of the rewards in the files.
        added: How many of the steps were new.
        already_present: How many of the steps were stored already.
        unrated: How many runs or rows had no reward.
        bad_rows: A message for each row that was skipped.
        notes: Anything else that you should know about the import.
        turns: The number of chat turns in the files.
        tool_calls: The number of tool calls in those turns.
        ratings: The number of episodes that were given a rating.
        changed: The number of stored episodes, or single steps, that grew or got a new rating.
        renamed: For each episode whose id got a suffix, the id that it had in the file.
        unmatched: The ids in the `rewards` table that name no episode.
        passed_over: For each file that was not read, the reason.
        example: One run as it was understood, with a line for each step.
        forgotten: The number of episodes that were left out because they had been forgotten.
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
    """What became of the spans of one request.

    Attributes:
        turns: The number of spans that were language-model calls, whether new or not.
        rejected: The number of spans that could not be read or stored.
        notes: Why spans were rejected, and what else was left out.
    """

    turns: int
    rejected: int
    notes: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class ExportReport:
    """What an export wrote.

    Attributes:
        format: The format of the file.
        policies: The names of the exported policies.
        nodes: The number of steps and lessons or, in GraphML, the number of nodes in the graph of states.
        edges: The number of transitions or, in GraphML, the number of edges in the graph of states.
        consistent: Whether nobody wrote to the policies during the export. If somebody did, the file holds
            the steps that existed at the start, but some as they were a little later.
        lost: After a salvage, what could not be read, in words.
    """

    format: str
    policies: list[str]
    nodes: int
    edges: int
    consistent: bool
    lost: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True, kw_only=True)
class BackupReport:
    """What a verified copy of a store holds.

    Attributes:
        policies: The names of its policies.
        nodes: The number of its steps and lessons.
        bytes: The size of the file.
        replaced: After a restore, the path at which the former store is kept.
    """

    policies: list[str]
    nodes: int
    bytes: int
    replaced: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Forgotten:
    """What was erased or, in a dry run, would be erased.

    Attributes:
        episodes: The number of episodes.
        nodes: The number of steps and lessons in this policy, including steps that have no episode.
        lessons: The number of lessons in other policies that were erased too, or written again without those
            episodes.
        rules: The number of the forgotten user's own rules.
    """

    episodes: int
    nodes: int
    lessons: int = 0
    rules: int = 0
