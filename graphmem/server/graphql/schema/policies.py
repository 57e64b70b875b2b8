"""Policies: their settings, statistics and analyses."""

import enum
from datetime import datetime
from types import SimpleNamespace
from typing import Annotated

import strawberry
from strawberry import Parent, argument

from graphmem.records import reports
from graphmem.records import steps as records
from graphmem.records.reports import PolicyInfo
from graphmem.server.graphql.schema.connections import After, First, Page, page
from graphmem.server.graphql.schema.descriptions import Info, doc, gives, output
from graphmem.server.graphql.schema.rewards import EpisodeConnection, EpisodeRef, Reward, RewardConnection


@strawberry.enum(description="What quoted examples show. Credentials are always hidden.")
class Examples(enum.Enum):
    MASKED = strawberry.enum_value(
        "masked", description="Of others' chats, only names of tools and words that five users have used."
    )
    FULL = strawberry.enum_value("full", description="Everything else: for a store of one person.")
    NONE = strawberry.enum_value("none", description="Nothing is quoted.")


@output
class PolicySettings:
    """A policy's stored settings."""

    discount: float = doc("What a reward one step later is worth, from 0 to below 1.")
    min_similarity: float = doc("The lowest cosine at which a state counts as similar.")
    generalize: bool = doc("Whether a learned model may shape the advice.")
    finished_only: bool = doc("Whether an episode counts only once it is finished.")
    examples: Examples = doc("What quoted examples show.")
    holdout: float = doc("The share of episodes to which `advise` says nothing.")
    user_key: str = doc("The `context` item that names a chat's user, who may see quotes of it whole.")
    project_key: str = doc("The `context` item that names a chat's project, whose own runs advise it first.")

    @gives(float | None)
    @staticmethod
    def half_life(settings: Parent[records.PolicySettings]) -> float | None:
        """The seconds after which an observation weighs half as much. Null: no decay."""
        return None if settings.half_life is None else settings.half_life.total_seconds()


@output
class PolicySummary:
    """A policy's size and immediate rewards. All are 0 where it has no nodes."""

    total: int = doc("The number of reward nodes.")
    unique_actions: int = doc("The number of distinct actions.")
    avg_reward: float = doc("The mean reward.")
    max_reward: float = doc("The highest reward.")
    min_reward: float = doc("The lowest reward.")

    @gives(int)
    @staticmethod
    def episodes(summary: Parent[SimpleNamespace], info: Info) -> int:
        """The number of episodes."""
        return info.context.memory.policy(summary.policy).count_episodes()


@output
class ActionStats:
    """One action's immediate rewards, over a whole policy."""

    action: str = doc("The action.")
    count: int = doc("How often it was taken.")
    avg_reward: float = doc("Its mean reward.")
    max_reward: float = doc("Its highest reward.")
    min_reward: float = doc("Its lowest reward.")


def action_stats(by_action: dict[str, dict[str, float]]) -> list[SimpleNamespace]:
    return [SimpleNamespace(action=action, **figures) for action, figures in by_action.items()]


@output
class Estimate:
    """A figure, with its 95% interval."""

    value: float = doc("The figure.")
    low: float = doc("The interval's lower end.")
    high: float = doc("The interval's upper end.")


@output
class Comparison:
    """One figure for graphmem, beside two baselines."""

    graphmem: Estimate = doc("For graphmem's advice.")
    commonest_action: Estimate = doc("For always taking the commonest action.")
    nearest_state: Estimate = doc("For copying the nearest state.")


@output
class JudgeTrial:
    """The judge on rated chats, each judged without the runs of its own task."""

    reliable: bool = doc("Whether it did better than under every shuffle of the ratings.")
    runs: int = doc("The number of chats judged.")
    tasks: int = doc("The number of tasks whose runs differ in their ratings.")
    separation: Estimate | None = doc(
        "The chance that it values a task's better run above a worse one. Null: there is no such task."
    )


@output
class Analysis:
    """How far the advice can be trusted on a policy's own log."""

    findings: list[str] = doc("The report in plain words, a paragraph each, the most important first.")
    created_at: datetime = doc("When it was made.")
    outdated: bool = doc("Whether the policy has since grown or shrunk by a quarter.")
    steps: int = doc("The number of steps analysed.")
    states: int = doc("The number of distinct states.")
    actions: int = doc("The number of distinct actions.")
    episodes: int = doc("The number of episodes.")
    repeated_states: float = doc("The share of steps whose state is also another step's.")
    repeated_actions: float = doc("The share of steps whose action is also another step's.")
    verdicts: list[str] = doc("The learned model: situations, usual_first, merits or precedents.")
    generalizes: bool = doc("Whether a learned model shapes the advice.")
    group_by: str | None = doc("The `context` item that kept episodes on one side of the split, if any.")
    held_out_episodes: int = doc("How many episodes were judged without their own steps.")
    agreement: Comparison | None = doc(
        "The share of the better episodes' steps at which the advice is the action taken. Null: unknown."
    )
    separation: Comparison | None = doc(
        "The chance that values rate a better episode above a worse one; 0.5 is a coin's. Null: unknown."
    )
    signal: bool | None = doc("Whether `separation` is clearly above 0.5. Null: unknown.")
    judge: JudgeTrial | None = doc("The judge's test of itself. Null without enough rated chats.")


@strawberry.enum(description="What a policy holds. Its first write decides.")
class PolicyKind(enum.Enum):
    STEPS = strawberry.enum_value("steps", description="Steps and rewards.")
    EXPERIENCE = strawberry.enum_value("experience", description="MemRL's lessons.")


@strawberry.enum(description="Whether a policy's analysis fits its log.")
class AnalysisStatus(enum.Enum):
    CURRENT = strawberry.enum_value("current", description="It does.")
    OUTDATED = strawberry.enum_value("outdated", description="The log has grown or shrunk by a quarter.")
    MISSING = strawberry.enum_value("missing", description="There is none.")


@output
class Statistics(PolicySummary):
    """A policy's sizes and immediate rewards."""

    policy: str = doc("Its name.")
    kind: PolicyKind | None = doc("What it holds. Null if it has no nodes yet.")
    episodes: int = doc("The number of episodes.")
    states: int = doc("The number of distinct states.")
    analysis: AnalysisStatus | None = doc("Null for a policy that holds no steps, and so needs none.")
    settings: PolicySettings = doc("Its stored settings.")
    actions: list[ActionStats] = doc("Each action's immediate rewards, in code point order.")


@output
class Policy:
    """A decision domain with one reward scale."""

    kind: PolicyKind | None = doc("What it holds. Null if it has only been configured.")
    name: str = doc("Its name.")
    settings: PolicySettings = doc("Its stored settings.")
    written: int = doc("The number of its nodes, deleted ones too.")
    analyzed: bool = doc("Whether it has a stored analysis.")
    revision: str = doc("Differs after each write.")

    @gives(PolicySummary)
    @staticmethod
    def summary(policy: Parent[PolicyInfo], info: Info) -> SimpleNamespace:
        """Its size and immediate rewards."""
        return SimpleNamespace(
            policy=policy.name, **info.context.memory.reward.get_policy_summary(policy.name)
        )

    @gives(list[ActionStats])
    @staticmethod
    def action_stats(policy: Parent[PolicyInfo], info: Info) -> list[SimpleNamespace]:
        """Each action's immediate rewards, in code point order."""
        return action_stats(info.context.memory.reward.get_action_stats(policy.name))

    @gives(list[Reward])
    @staticmethod
    def top_rewards(
        policy: Parent[PolicyInfo], info: Info, limit: Annotated[int, argument("How many to give.")] = 10
    ) -> list[records.RewardMemory]:
        """The nodes with the highest rewards, highest first."""
        return info.context.memory.reward.get_top_rewards(limit, policy.name)

    @gives(RewardConnection)
    @staticmethod
    def rewards(policy: Parent[PolicyInfo], info: Info, first: First = 100, after: After = None) -> Page:
        """Its reward nodes, highest reward first, then in the order written."""

        def load(key: tuple[float, int] | None, limit: int) -> list[tuple[object, tuple[object, ...]]]:
            nodes = info.context.memory.reward.page(policy.name, limit=limit, after=key)
            return [(node, place) for place, node in nodes.items()]

        return page(first, after, (float, int), load)

    @gives(EpisodeConnection)
    @staticmethod
    def episodes(policy: Parent[PolicyInfo], info: Info, first: First = 100, after: After = None) -> Page:
        """Its episodes, newest first."""

        def load(key: tuple[str] | None, limit: int) -> list[tuple[object, tuple[object, ...]]]:
            found = info.context.memory.policy(policy.name).episodes(
                limit=limit, after=key[0] if key else None
            )
            return [(EpisodeRef(policy.name, episode.id), (episode.id,)) for episode in found]

        return page(first, after, (str,), load)

    @gives(Analysis | None)
    @staticmethod
    def analysis(policy: Parent[PolicyInfo], info: Info) -> reports.Analysis | None:
        """Its stored analysis. Null if it has none."""
        return info.context.memory.policy(policy.name).analysis() if policy.analyzed else None
